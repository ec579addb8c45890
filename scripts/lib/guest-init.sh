#!/bin/busybox sh
# shellcheck shell=dash
# The first process of the guest that scripts/check-guest boots. The kernel's command line sets $part.

/bin/busybox --install -s /bin
export PATH=/bin
mkdir -p /proc /sys /dev /etc /results /disk /tmp
mount -t proc none /proc
mount -t sysfs none /sys
mount -t devtmpfs none /dev

# run NAME COMMAND...
run() {
  local name=$1
  shift
  "$@" >"/results/$name.out" 2>"/results/$name.err"
  echo $? >"/results/$name.code"
}

within() { run "$1" sh -c "echo 0 >/sys/fs/cgroup/$2/cgroup.procs && exec $3"; }
as_user() { run "$1" su user -c "$2"; }
is_measuring() { grep -qs "truehz-cpu1) R" /proc/[0-9]*/task/*/stat; }

claims() {
  run dmidecode dmidecode -t 4
  run table truehz compare --format json
  dmidecode | run text truehz compare --format json --duration 100ms --dmidecode -
  dmidecode --dump-bin /tmp/dump >/dev/null
  run dump truehz compare --format json --duration 100ms --dmidecode /tmp/dump
}

faults() {
  run capture truehz capture /tmp/capture.tar.gz --duration 200ms --format json
  run replay truehz --root /tmp/capture.tar.gz --format json
  echo 'user:x:1000:1000::/:/bin/sh' >/etc/passwd
  as_user user 'truehz --duration 100ms --format json'

  mount -t cgroup2 none /sys/fs/cgroup
  echo '+cpu +cpuset +pids' >/sys/fs/cgroup/cgroup.subtree_control
  mkdir -p /sys/fs/cgroup/half/inner /sys/fs/cgroup/first /sys/fs/cgroup/few
  echo '50000 100000' >/sys/fs/cgroup/half/cpu.max
  echo 0 >/sys/fs/cgroup/first/cpuset.cpus
  echo 2 >/sys/fs/cgroup/few/pids.max
  within quota half/inner 'truehz --duration 2s --mhz-per-cpu 1000 --format json'
  within forbidden first 'truehz --cpus 1'
  within no-thread few 'truehz --duration 1h'

  mount -t tmpfs -o size=64k,mode=755 none /disk
  local apply='truehz apply --config-dir /disk --duration 50ms --total-mhz'
  $apply 5000 >/dev/null
  run narrow taskset -c 0 truehz apply --config-dir /disk --duration 50ms --mhz-per-cpu 3000
  as_user not-root "$apply 6000"
  cat /dev/zero >/disk/filler 2>/dev/null
  run full sh -c "$apply 6000"
  mount -o remount,ro /disk
  run read-only sh -c "$apply 6000"
  run after-faults cat /disk/zz-truehz.json

  run offline truehz --duration 1h &
  until is_measuring; do sleep 0.1; done
  sleep 0.5
  echo 0 >/sys/devices/system/cpu/cpu1/online
  wait
  echo 1 >/sys/devices/system/cpu/cpu1/online

  run bench-offline truehz bench --duration 1h --mhz-per-cpu 1000 --format json &
  until is_measuring; do sleep 0.1; done
  # The long run starts after two short ones, which take 1.25 s in all.
  sleep 5
  echo 0 >/sys/devices/system/cpu/cpu1/online
  wait
  echo 1 >/sys/devices/system/cpu/cpu1/online

  # A file that is a mount point cannot be renamed over.
  touch /tmp/outside /tmp/inside
  mount --bind /tmp/outside /tmp/inside
  truehz --duration 50ms --total-mhz 1234 --format json --output /tmp/inside
  run bound cat /tmp/outside

  # A real-time task that never yields, with the kernel's guard against that switched off.
  echo -1 >/proc/sys/kernel/sched_rt_runtime_us
  taskset -p -c 0 $$ >/dev/null
  taskset -c 1 /usr/bin/chrt -f 50 sh -c 'while :; do :; done' &
  local hog=$!
  sleep 1
  run starved truehz --cpus all --duration 100ms
  run starved-override truehz --cpus all --duration 100ms --total-mhz 7000 --format json
  kill -9 $hog
  wait
  taskset -p -c 0-1 $$ >/dev/null

  umount -l /sys
  run no-sys truehz --duration 100ms --format json
}

claims
[ "${part:-}" != all ] || faults
tar -cz -C / results | base64 >/dev/ttyS1
poweroff -f
