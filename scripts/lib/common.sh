# shellcheck shell=bash
# Shared by the scripts: the project's root, a cache for installed tools, and ways to install them.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
tools=${TRUEHZ_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/truehz-ci}

# No check depends on this machine's own settings, or reaches an agent that it did not start.
export TRUEHZ_SETTINGS=none NOMAD_ADDR=unix:///nonexistent/nomad.sock

say() { printf '\n== %s\n' "$*" >&2; }

fail() {
  printf 'FAILED: %s\n' "$*" >&2
  exit 1
}

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Installs those of the named Debian packages that are missing.
need_packages() {
  local package missing=()
  for package in "$@"; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  as_root apt-get update -qq >&2
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# need_conda NAME SPEC...: installs conda-forge packages into $tools/NAME, once.
need_conda() {
  local prefix=$tools/$1
  shift
  [ ! -e "$prefix/.complete" ] || return 0
  command -v micromamba >/dev/null || fail "micromamba is needed to install $*"
  rm -rf "$prefix"
  micromamba create -y -q -p "$prefix" -c conda-forge "$@" >&2
  touch "$prefix/.complete"
}

# need_python NAME SPEC...: installs PyPI packages into $tools/NAME, once, and puts them on PATH.
need_python() {
  local prefix=$tools/$1
  shift
  if [ ! -e "$prefix/.complete" ]; then
    python3 -c 'import ensurepip' 2>/dev/null || need_packages python3-venv
    python3 -m venv --clear "$prefix"
    "$prefix/bin/pip" install --quiet "$@" >&2
    touch "$prefix/.complete"
  fi
  PATH=$prefix/bin:$PATH
}

# Prints the path of a fresh build. What is timed is assembly, so the tests' own profile measures as a release does.
built_binary() {
  cargo build --locked --quiet --manifest-path "$root/Cargo.toml" >&2 || fail "no build"
  echo "${CARGO_TARGET_DIR:-$root/target}/debug/truehz"
}

step() {
  say "$* (at $SECONDS s)"
  "$@"
}

# expect FILE FILTER: the jq filter must be true of the JSON file.
expect() {
  jq --exit-status "$2" "$1" >/dev/null || fail "not true: $2, of $(head -c 6000 "$1")"
}
