# shellcheck shell=bash
# Building for other targets. Source common.sh first.
# shellcheck disable=SC2154 # $root and $tools come from common.sh.

cross_dir=${CARGO_TARGET_DIR:-$root/target}/cross
cross_rust=1.95.0

# Prints a Linux target's GNU triple, Debian architecture and qemu-user name.
cross_names() {
  case $1 in
    x86_64-*) echo x86_64-linux-gnu amd64 x86_64 ;;
    aarch64-*) echo aarch64-linux-gnu arm64 aarch64 ;;
    armv7-*) echo arm-linux-gnueabihf armhf arm ;;
    riscv64gc-*) echo riscv64-linux-gnu riscv64 riscv64 ;;
    powerpc64le-*) echo powerpc64le-linux-gnu ppc64el ppc64le ;;
    s390x-*) echo s390x-linux-gnu s390x s390x ;;
    i686-*) echo i686-linux-gnu i386 i386 ;;
    *) fail "no cross tools are known for $1" ;;
  esac
}

# Installs a Linux target's C compiler and emulator, and tells cargo of them.
# Sets $gnu, $debian_arch, and $emulator, the command that runs the target's binaries.
cross_prepare() {
  local target=$1 qemu variable
  read -r gnu debian_arch qemu < <(cross_names "$target")
  need_packages qemu-user binutils
  emulator=("qemu-$qemu")
  if [ "$debian_arch" != "$(dpkg --print-architecture)" ]; then
    need_packages "gcc-${gnu//_/-}" "libc6-dev-$debian_arch-cross"
    emulator+=(-L "/usr/$gnu")
  fi
  variable=${target//-/_}
  export "CC_$variable=$gnu-gcc" "CARGO_TARGET_${variable^^}_LINKER=$gnu-gcc" "CARGO_TARGET_${variable^^}_RUNNER=${emulator[*]}"
}

# cross_cargo TARGET COMMAND ARGS...: uses the installed standard library for TARGET, or else builds it from source.
# The command `wheel` is maturin's `build`.
cross_cargo() {
  local target=$1 command=$2 cargo=(cargo)
  shift 2
  local common=(--locked --target "$target" --target-dir "$cross_dir" --manifest-path "$root/Cargo.toml")
  if [ "$command" = wheel ]; then
    need_python maturin 'maturin==1.9.*' 'ziglang==0.14.*'
    cargo=(maturin) command=build
  fi
  if [ -d "$(rustc --print sysroot)/lib/rustlib/$target" ]; then
    "${cargo[@]}" "$command" "${common[@]}" "$@"
  else
    need_conda "rust-$cross_rust" "rust=$cross_rust" "rust-src=$cross_rust"
    local bin=$tools/rust-$cross_rust/bin host
    host=$(rustc --print host-tuple)
    host=${host//-/_}
    [ "${cargo[0]}" != cargo ] || cargo=("$bin/cargo")
    # conda's compiler looks for conda's linker unless told otherwise.
    env CARGO="$bin/cargo" RUSTC="$bin/rustc" RUSTC_BOOTSTRAP=1 "CARGO_TARGET_${host^^}_LINKER=cc" \
      "${cargo[@]}" "$command" -Zbuild-std=std,panic_unwind "${common[@]}" "$@"
  fi
}

# Prints the path of a fresh static build. It has a folder of its own, as its flags would make all else build again.
static_binary() {
  local cross_dir=$cross_dir-static
  cross_prepare "$1"
  RUSTFLAGS="-C target-feature=+crt-static" cross_cargo "$1" build --release --quiet >&2 || fail "no static build for $1"
  echo "$cross_dir/$1/release/truehz"
}

windows=x86_64-pc-windows-gnu

# portable_binary TARGET [FOLDER]: builds a wheel, into FOLDER if that is given, and prints the path of the binary in it.
# zig links it: on Linux for glibc 2.28, since a static binary cannot load NVIDIA's library, and for macOS without Apple's SDK.
portable_binary() {
  local cross_dir=$cross_dir-wheel variable=${1//-/_} options=(--zig) name=truehz
  case $1 in
    *-linux-*) options+=(--compatibility manylinux_2_28) ;;
    "$windows")
      options=() name=truehz.exe
      need_packages gcc-mingw-w64-x86-64-win32
      ;;
  esac
  (
    cd "$root" || exit
    unset "CC_$variable" "CARGO_TARGET_${variable^^}_LINKER"
    cross_cargo "$1" wheel --release --quiet --out "${2:-$cross_dir/wheels}" "${options[@]}" >&2
  ) || fail "no portable build for $1"
  echo "$cross_dir/$1/release/$name"
}

# Sets $kernel to Debian's kernel for guests, which has NVMe and ext4 built in.
need_kernel() {
  kernel=$tools/vmlinuz
  [ ! -s "$kernel" ] || return 0
  local folder
  folder=$(mktemp -d)
  need_packages xz-utils
  as_root apt-get update -qq
  (
    cd "$folder" || exit
    apt-get download -qq "$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ { print $2 }')" 2>/dev/null
    dpkg-deb --fsys-tarfile linux-image-*.deb | tar -x --wildcards './boot/vmlinuz-*'
    install -D boot/vmlinuz-* "$kernel"
  )
  rm -rf "$folder"
}
