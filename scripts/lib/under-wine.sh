#!/usr/bin/env bash
# usage: under-wine.sh LINUX_BINARY EXE TEST_EXE...: the part of scripts/check-windows that runs with no network.
set -euo pipefail
# shellcheck source=scripts/lib/common.sh
. "$(dirname "$0")/common.sh"

linux=$1 exe=$2
shift 2
ip link set lo up
work=$(mktemp -d)
trap 'wineserver -k || true; rm -rf "$work"' EXIT
mkdir -p "$WINEPREFIX"
wineserver -p
wineboot --init >/dev/null 2>&1
cd "$root"
for tests; do
  wine "$tests" --quiet </dev/null | cat
done

cd "$work"
say "a capture made there replays here"
wine "$exe" capture made.tar.gz --format json >there.json
"$linux" --root made.tar.gz --format json >here.json
cmp there.json here.json
expect here.json '.nomad.source == "wmi" and .basis == "measured" and .totals.work_mhz > 0 and .machine.physical_cores > 0'

say "the default settings file counts only if administrators own it"
mkdir -p data/truehz
echo TRUEHZ_TOTAL_MHZ=1234 >data/truehz/settings.env
# Wine reports every file of this user's as that user's.
env -u TRUEHZ_SETTINGS wine cmd /c "set ProgramData=data&& $(winepath -w "$exe") --format mhz" >total 2>said
grep -q 'administrators do not own it' said || fail "no word of the owner: $(cat said)"
! grep -qx 1234 total || fail "the file was used"

say "watch finds a command as the shell does"
printf '@exit /b 7\r\n' >tool.cmd
code=0
wine "$exe" watch -- tool 2>said || code=$?
[ $code = 7 ] || fail "watch gave exit code $code for a batch file: $(cat said)"

say "versus alternates, and shows the output of a command that fails"
line="\"$(winepath -w "$exe")\" --version"
wine "$exe" versus "$line" "$line && $line && $line && $line" --duration 5s --format json >versus.json || true
expect versus.json '.method == "alternating" and .obstacle == "unsupported" and (.rounds | length) >= 6'
code=0
wine "$exe" versus "$line" 'echo no input& exit /b 7' >/dev/null 2>said || code=$?
[[ $code == 1 && $(cat said) == *"no input"* ]] || fail "versus gave exit code $code for a command that fails: $(cat said)"

say "both builds read the same clock at the same time"
for run in 1 2 3 4 5; do
  "$linux" --duration 2s --format json >"linux-$run.json" &
  wine "$exe" --duration 2s --format json >"windows-$run.json"
  wait $!
  jq -s 'map([.cpus[].measured_mhz] | add) | .[1] / .[0]' "linux-$run.json" "windows-$run.json"
done | jq -sc sort | tee ratios.json
expect ratios.json '.[2] > 0.98 and .[2] < 1.02'
echo "The Windows build works under Wine."
