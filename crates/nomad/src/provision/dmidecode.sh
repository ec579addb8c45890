#!/bin/sh
# Written by truehz: a stand-in for dmidecode, on the Nomad unit's PATH only. `truehz apply --remove` removes it.
# Nomad takes its per-core speed from `dmidecode -t 4`. That call gets truehz's rating, and all others the real program.

drop_in='@DROP_IN@'

if [ $# -eq 2 ] && [ "$1" = -t ] && [ "$2" = 4 ] && grep -qs '"truehz.per_core"' "$drop_in"; then
  mhz=$(sed -n 's/.*"truehz.mhz_per_cpu": *"\([0-9][0-9]*\)".*/\1/p' "$drop_in")
  if [ -n "$mhz" ]; then
    printf '# This is truehz, standing in for dmidecode. The speed is its rating, not what SMBIOS says.\n'
    printf 'Processor Information\n\tManufacturer: truehz\n\tCurrent Speed: %s MHz\n' "$mhz"
    exit 0
  fi
fi

set -f
IFS=:
for folder in $PATH; do
  # This folder's name is passed over under any path, so that no stand-in can call itself or another.
  case $(cd -P -- "$folder" 2>/dev/null && pwd) in */truehz-bin) continue ;; esac
  if [ -f "$folder/dmidecode" ] && [ -x "$folder/dmidecode" ]; then
    exec "$folder/dmidecode" "$@"
  fi
done
echo "dmidecode: not installed (this is truehz's stand-in, which answers only -t 4)" >&2
exit 127
