#!/bin/bash
# Runs in the guest of scripts/check-systemd, once at each boot. The kernel's command line names the part.
# An emulated clock means nothing, so every total here comes from a sheet, a claim or an override.
set -Eeuo pipefail
trap 'echo "FAILED at line $LINENO: $BASH_COMMAND"; journalctl -b --no-pager -n 40 -u truehz -u truehz-status -u cloud-final; journalctl -b --no-pager -n 8 -u nomad' ERR
export HOME=/root LC_ALL=C.UTF-8 ANSIBLE_NOCOLOR=1
drop_in=/etc/nomad.d/zz-truehz.json

same() {
  [ "$2" = "$3" ] || { echo "FAILED: $1: $2, not $3" && false; }
  echo "ok: $1: $2"
}

api() { curl -fsS --max-time 20 "http://127.0.0.1:4646/v1/$1" 2>/dev/null; }

# reports TOTAL PER_CORE: waits until Nomad's API has the running agent so.
reports() {
  local id found='' deadline=$((SECONDS + 240))
  until [ "$found" = "ready $1 $2" ] || [ $SECONDS -gt $deadline ]; do
    sleep 2
    id=$(api agent/self | jq -r .stats.client.node_id) || continue
    found=$(api "node/$id" | jq -r '"\(.Status) " + (.NodeResources | "\(.Cpu.CpuShares) \(.Processors.Topology.Cores[0].GuessSpeed)")') || true
  done
  same "Nomad reports" "$found" "ready $1 $2"
}

settings() { printf 'TRUEHZ_%s\n' "$@" >/etc/default/truehz; }
entry_times() { jq "(.kinds[0].measured_mhz | floor) * $1" /check/reading.json; }
stored_total() { jq .client.cpu_total_compute $drop_in; }
nomad_pid() { systemctl show -P MainPID nomad; }
state() { { truehz status --format json 2>/dev/null || true; } | jq -r .state; }
install_package() { dpkg --force-confold --install "/check/$1.deb" >/dev/null 2>&1; }

as_at_boot() {
  systemctl stop nomad truehz
  systemctl start nomad
}

image() {
  useradd --system nomad
  chown -R nomad:nomad /etc/nomad.d
  # As snap does.
  install -D /dev/stdin /etc/systemd/system-environment-generators/90-more <<<$'#!/bin/sh\necho "PATH=$PATH:/snap/bin"'
  install_package new
  systemctl --quiet enable truehz nomad
  same "the timer, by default" "$(systemctl is-enabled truehz-status.timer || true)" disabled
  # An emulated reading follows the host's clock, and takes an entry only within a factor of two. So the entry is such a reading.
  truehz --format json >/check/reading.json
  printf 'format = 1\nbasis = "measured"\n[kinds.%s]\nmhz_per_cpu = %s\n' "$(jq -r .machine.kind /check/reading.json)" "$(entry_times 1)" >/etc/sheet.toml
  for unit in truehz truehz-status; do
    score=$(systemd-analyze security $unit | sed -n 's/.*exposure level for .*: \([0-9.]*\) .*/\1/p')
    same "the exposure of $unit, $score, is under 4" "$((${score%.*} < 4))" 1
  done
  for pair in nomad:truehz/sheet=1 /etc/sheet.toml=0; do
    settings "SHEET=${pair%=*}" TOLERANCE=99% DURATION=300ms PER_CORE=true GPUS=true NVML_LIBRARY=/check/libnvml.so
    systemctl daemon-reload
    same "waits for the network with ${pair%=*}" "$(systemctl show -P After truehz | grep -c network-online || true)" "${pair#*=}"
  done
  same "the image has a drop-in" "$(find /etc/nomad.d -name 'zz-*' | wc -l)" 0
}

timer() {
  local metrics=/var/lib/prometheus/node-exporter/truehz.prom before
  before=$(stat -c %i.%Y $drop_in)
  install -Dm644 /dev/stdin /run/systemd/system/truehz-status.timer.d/soon.conf <<<$'[Timer]\nOnActiveSec=1s\nRandomizedDelaySec=0\nAccuracySec=1s'
  systemctl daemon-reload
  systemctl start truehz-status.timer
  for _ in {1..90}; do [ -s $metrics ] || sleep 1; done
  same "the timer's state" "$(grep '^truehz_state.* 1$' $metrics)" 'truehz_state{state="in-force"} 1'
  same "SMBIOS, from within the unit" "$(grep -c 'claim_hertz{source="smbios-current".* 2000000000' $metrics)" 1
  chown nomad $metrics
  echo 'client { cpu_total_compute = 999 }' >/etc/nomad.d/zzz.hcl
  systemctl start truehz-status
  same "beside a later file" "$(grep '^truehz_state.* 1$' $metrics) $(stat -c %U $metrics)" 'truehz_state{state="overridden"} 1 nomad'
  rm /etc/nomad.d/zzz.hcl
  same "the drop-in after the timer" "$(stat -c %i.%Y $drop_in)" "$before"

  # This guest is emulated, so the check cannot know. It says so in its metrics, and by failing its unit.
  install -Dm644 /run/systemd/system/truehz-status.timer.d/soon.conf /run/systemd/system/truehz-check.timer.d/soon.conf
  systemctl daemon-reload
  systemctl start truehz-check.timer
  metrics=${metrics%.prom}-check.prom
  for _ in {1..90}; do [ -s "$metrics" ] || sleep 1; done
  same "the check's verdict" "$(grep '^truehz_check_verdict.* 1$' "$metrics")" 'truehz_check_verdict{verdict="unknown"} 1'
}

secrets() {
  local token=5ec2e7aa-1111-2222-3333-444455556666
  cp /etc/default/truehz /check/settings
  printf 'export NOMAD_TOKEN=%s\nTRUEHZ_METRICS_DIR=/var/lib/metrics # ours\n' $token >>/etc/default/truehz
  systemctl daemon-reload
  systemctl restart truehz truehz-status
  systemctl restart truehz-check || true
  same "the metrics in another folder" "$(echo /var/lib/metrics/*)" "/var/lib/metrics/truehz-check.prom /var/lib/metrics/truehz.prom"
  same "the token in the journal" "$(journalctl -b | grep -c $token || true)" 0
  cp /check/settings /etc/default/truehz
}

first_boot() {
  reports "$(entry_times 2)" "$(entry_times 1)"
  same "Nomad's PATH" "$(tr '\0' '\n' <"/proc/$(nomad_pid)/environ" | grep -c '^PATH=/etc/systemd/system/nomad.service.d/truehz-bin:.*:/snap/bin$')" 1
  same "the GPUs, from within the unit" "$(jq -r '.client.meta["truehz.gpu.seen_by_driver"]' $drop_in)" 3
  same "measuring and SMBIOS, from within the unit" "$(journalctl -b -u truehz | grep -cE 'not-measured|needs root' || true)" 0
  same "what Nomad detects, by the unit" "$(journalctl -b -o cat -u truehz | tr -s ' \n' ' ' | grep -c 'Nomad detects 4000 MHz from dmidecode')" 1
  timer
  secrets
  same "a flag by hand is warned of" "$({ truehz apply --check --total-mhz 5 --format json || true; } | jq 'any(.warnings[]; .code == "differs-from-settings")')" true
  stat -c %i.%Y $drop_in >/check/drop-in-stamp
}

# play EXTRA_VARIABLES OPTION...: prints how many tasks changed.
play() {
  echo '- {hosts: localhost, connection: local, gather_facts: false, roles: [truehz]}' >/check/play.yml
  ansible-playbook -i localhost, /check/play.yml -e ansible_python_interpreter=/usr/bin/python3 -e "{$1}" "${@:2}" </dev/null >/check/play.log 2>&1 ||
    { tail -n 30 /check/play.log >&2 && false; }
  sed -n 's/.* changed=\([0-9]*\) .*/\1/p' /check/play.log
}

ansible_role() {
  local wanted='truehz_package: /check/new.deb, truehz_timer: true, truehz_settings: {TRUEHZ_MHZ_PER_CPU: 1300, TRUEHZ_DURATION: 100ms}'
  same "check mode shows drift" "$(($(play "$wanted" --check) >= 3)) $(stored_total)" "1 $(entry_times 2)"
  play "$wanted, truehz_restart_nomad: false" >/dev/null
  same "after a missed restart" "$(state)" restart-pending
  same "changes by the next run" "$(play "$wanted")" 1
  reports 2600 2000
  same "changes by the run after that" "$(play "$wanted")" 0

  local lower=${wanted/1300/900} pid
  curl -fsS -X PUT http://127.0.0.1:4646/v1/jobs -o /dev/null -d '{"Job": {"ID": "big", "TaskGroups": [{"Name": "g", "Tasks": [
    {"Name": "t", "Driver": "raw_exec", "Config": {"command": "/bin/sleep", "args": ["3000"]}, "Resources": {"CPU": 2400}}]}]}}'
  until [ "$(api allocations | jq length)" = 1 ]; do sleep 1; done
  pid=$(nomad_pid)
  play "$lower" >/dev/null 2>&1 || true
  same "a total that the job does not fit" "$(grep -c '"msg": "truehz refused.*Running jobs hold 2400 MHz' /check/play.log) $(stored_total) $(nomad_pid)" "1 2600 $pid"
  # Those settings have stayed. They name no NOMAD_ADDR, and at a boot a lone server has nobody to ask.
  as_at_boot
  same "a refused boot" "$(systemctl is-active truehz nomad | xargs || true) $(stored_total)" "active active 2600"
  same "what the journal says of it" "$(($(journalctl -b -u truehz | grep -c would-over-allocate) >= 1))" 1
  reports 2600 2000
  same "the job after that boot" "$(api allocations | jq -c 'map(.ClientStatus)')" '["running"]'
  same "what status says to do" "$({ truehz status || true; } | grep -cE '^apply-pending|^Next.*sudo truehz apply')" 2
  play "$lower, truehz_allow_over_allocation: true" >/dev/null
  reports 1800 2000
  same "when it is allowed" "$(state)" over-allocated
  curl -fsS -X DELETE 'http://127.0.0.1:4646/v1/job/big?purge=true' -o /dev/null
  play "$wanted" >/dev/null
  ansible_role_beside_a_stopped_nomad "$wanted"
}

ansible_role_beside_a_stopped_nomad() {
  local token=6ec2e7aa-1111-2222-3333-444455556666 by_url=${1/\/check\/new.deb/\"http://127.0.0.1:18500/new.deb?signature=a.b\"}
  cp /check/new.deb /srv
  reports 2600 2000
  systemctl stop nomad
  systemctl reset-failed nomad # It exits 1 when it is stopped.
  play "${1/1300/1350}, truehz_enable_only: true" >/dev/null
  same "with only the units enabled" "$(stored_total) $(systemctl is-enabled truehz)" "2600 enabled"
  play "${by_url/1300/1350, NOMAD_TOKEN: $token}" >/dev/null
  same "a stopped Nomad, after a new total" "$(stored_total) $(systemctl is-active nomad || true)" "2700 inactive"
  same "settings with a token" "$(stat -c %a /etc/default/truehz) $({ journalctl -b && cat /check/play.log; } | grep -c $token || true)" "600 0"
  same "check, for another user" "$({ runuser -u nomad -- truehz check || true; } | cut -d : -f 1,2)" "unknown: cannot use /etc/default/truehz as settings"
  truehz apply --mhz-per-cpu 1300 --allow-over-allocation >/dev/null
}

# The timer without the package.
generated_units() {
  local metrics=/var/lib/prometheus/node-exporter/truehz-check.prom
  rm -f $metrics
  '/opt/my tools/truehz' generate systemd /etc/systemd/system
  install -Dm644 /dev/stdin /run/systemd/system/truehz-check.timer.d/soon.conf <<<$'[Timer]\nOnActiveSec=1s\nRandomizedDelaySec=0\nAccuracySec=1s'
  systemctl daemon-reload
  systemctl --quiet enable --now truehz-check.timer
  for _ in {1..90}; do [ -s $metrics ] || sleep 1; done
  same "the verdict from generated units" "$(grep '^truehz_check_verdict.* 1$' $metrics)" 'truehz_check_verdict{verdict="unknown"} 1'
  systemctl --quiet disable --now truehz-check.timer
  rm /etc/systemd/system/truehz{.service,-{status,check}.{service,timer},-generator,-alerts.yml}
}

second_boot() {
  reports "$(entry_times 2)" "$(entry_times 1)"
  same "the drop-in after a reboot" "$(stat -c %i.%Y $drop_in)" "$(cat /check/drop-in-stamp)"
  cp /etc/default/truehz /check/settings
  ansible_role

  settings BASIS=nominl
  as_at_boot
  same "a unit with a bad setting" "$(systemctl is-active truehz || true) $(journalctl -b -u truehz | grep -c "TRUEHZ_BASIS is not valid")" "failed 1"
  reports 2600 2000

  settings MHZ_PER_CPU=1350 DURATION=100ms
  systemctl set-property --runtime system.slice AllowedCPUs=0 CPUQuota=90%
  systemctl restart truehz
  same "the total under limits on system.slice" "$(stored_total)" 2700
  systemctl set-property --runtime system.slice AllowedCPUs= CPUQuota=

  cp /check/settings /etc/default/truehz
  systemctl restart truehz
  install -D /usr/bin/truehz '/opt/my tools/truehz'
  dpkg --purge truehz >/dev/null
  same "after a purge" "$(systemctl is-active truehz truehz-status.timer | xargs || true) $(stored_total)" "inactive inactive $(entry_times 2)"
  generated_units
  install_package new
  systemctl --quiet enable truehz
  settings MHZ_PER_CPU=1400 DURATION=100ms
  # A node that is its own server can lower its total only while its agent runs.
  systemctl start truehz
  systemctl restart nomad
  reports 2800 2000

  cp /check/settings /etc/default/truehz
  systemctl restart truehz
}

upgrade() {
  truehz apply --remove >/dev/null
  dpkg --purge truehz >/dev/null
  install_package old
  settings MHZ_PER_CPU=1200 PER_CORE=true DURATION=100ms
  systemctl --quiet enable --now truehz
  systemctl daemon-reload
  systemctl restart nomad
  reports 3600 1200
  test -x /etc/nomad.d/truehz-bin/dmidecode

  install_package new
  same "status after an upgrade" "$(state)" in-force
  same "what the upgrade asks for" "$(truehz apply --format json | jq -c '[.changed, .restart_required, .daemon_reload_required, .total_compute_mhz]')" '[false,false,false,3600]'
  test ! -e /etc/nomad.d/truehz-bin
  as_at_boot
  reports 3600 1200
}

# user_data SED_SCRIPT: a part of the user's own, then the recipe with that edit, then a failing step and a last one.
user_data() {
  local boundary=$'--part\nContent-Type: text/cloud-config\n'
  rm -f /check/user-*
  cat >/var/lib/cloud/seed/nocloud/user-data <<END
Content-Type: multipart/mixed; boundary="part"
MIME-Version: 1.0

$boundary
#cloud-config
write_files: [{path: /check/user-file}]
runcmd: [touch /check/user-first-step]
$boundary
$(sed "$1" /check/cloud-init.yaml)
  - "false"
  - touch /check/user-last-step
--part--
END
}

users_steps() { same "the user's steps" "$(echo /check/user-*)" "/check/user-file /check/user-first-step /check/user-last-step"; }

resized() {
  reports "$(entry_times 3)" "$(entry_times 1)"
  same "the cause" "$(journalctl -b -o cat -u truehz | xargs -0 | tr -s ' \n' ' ' | grep -c 'CPUs: 0-1, now 0-2')" 1
  upgrade
  cp /check/settings /etc/default/truehz

  # The next boot is a new instance of an image in which the unit has run. An image holds none of Nomad's state.
  systemctl stop nomad
  rm -r /var/lib/nomad/data
  cloud-init schema --config-file /check/cloud-init.yaml
  echo 'instance-id: new' >/var/lib/cloud/seed/nocloud/meta-data
  user_data 's/TRUEHZ_BASIS=measured/TRUEHZ_MHZ_PER_CPU=1500/'
  rm /etc/cloud/cloud-init.disabled
}

with_cloud_init() {
  same "cloud-init" "$(cloud-init status --wait --long | grep -E '^status|Error')" "status: done"
  reports 3000 2000
  same "status" "$(state)" in-force
  users_steps

  # The next instance has neither truehz nor Nomad yet, and its download fails.
  systemctl stop nomad
  truehz apply --remove --allow-over-allocation >/dev/null
  dpkg --purge truehz >/dev/null
  rm -r /var/lib/nomad/data
  mv /etc/nomad.d /lib/systemd/system/nomad.service /check
  echo 'instance-id: bare' >/var/lib/cloud/seed/nocloud/meta-data
  user_data 's|https://files.example.com/truehz|http://127.0.0.1:1/truehz|'
}

before_nomad() {
  cloud-init status --wait >/dev/null
  same "a failed download" "$(grep -c 'curl: (7)' /var/log/cloud-init-output.log) $(command -v truehz || true)" "4 "
  users_steps

  cp /check/new.deb /srv
  systemctl start consul-stand-in
  sed -i 's|http://127.0.0.1:1/truehz[^"]*|http://127.0.0.1:18500/new.deb|' /var/lib/cloud/instance/scripts/runcmd
  settings MHZ_PER_CPU=1600 DURATION=100ms
  sh /var/lib/cloud/instance/scripts/runcmd >/check/runcmd.log 2>&1
  same "the recipe before Nomad is installed" "$(stored_total) $(grep -ci 'not found' /check/runcmd.log || true)" "3200 0"
  cp /check/nomad.d/nomad.hcl /etc/nomad.d
  cp /check/nomad.service /lib/systemd/system
  systemctl daemon-reload
  systemctl start nomad
  reports 3200 2000
  same "the unit, with Nomad's first start" "$(systemctl is-active truehz)" active
}

part=$(sed 's/.*part=//' /proc/cmdline)
"$part"
echo "passed $part"
