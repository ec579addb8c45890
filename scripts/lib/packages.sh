# shellcheck shell=bash
# Making a .deb and an RPM of a binary. Source common.sh first.
# shellcheck disable=SC2154 # $root comes from common.sh.

version=$(sed -n 's/^version = "\(.*\)"/\1/p' "$root/Cargo.toml")

newest_glibc() {
  readelf -V "$1" | sed -n 's/.*Name: GLIBC_\([0-9.]*\) .*/\1/p' | sort -V | tail -n 1
}

# stage FOLDER BINARY UNITS ZSH: the files of a package. The last two are where its system keeps units and zsh's completions.
stage() {
  local to=$1 binary=$2 units=$1/$3 zsh=$1/$4 native name
  native=$(built_binary)
  umask 022
  install -Dm755 "$binary" "$to/usr/bin/truehz"
  install -Dm644 -t "$units/system" "$root"/packaging/truehz{.service,-{status,check}.{service,timer}}
  install -Dm755 -t "$units/system-generators" "$root/packaging/truehz-generator"
  install -Dm644 "$root/packaging/truehz.default" "$to/etc/default/truehz"
  install -Dm644 -t "$to/usr/share/truehz" "$root"/packaging/{alerts.yml,{node,publisher,operator}-policy.hcl}
  install -Dm644 -t "$to/usr/share/doc/truehz" "$root"/{README,CHANGELOG}.md "$root"/docs/*.md
  cat "$root"/LICENSE-{MIT,APACHE} >"$to/usr/share/doc/truehz/copyright"
  mkdir -p "$zsh" "$to"/usr/share/{man/man1,bash-completion/completions,fish/vendor_completions.d}
  mkdir "$to/usr/share/truehz/schema"
  for name in report comparison check apply status sheet bench versus watch gpu fleet fleet-plan quota-usage quota-check; do
    "$native" generate schema $name >"$to/usr/share/truehz/schema/$name.json"
  done
  "$native" generate man "$to/usr/share/man/man1"
  gzip -9n "$to"/usr/share/man/man1/*.1
  "$native" generate completions bash >"$to/usr/share/bash-completion/completions/truehz"
  "$native" generate completions zsh >"$zsh/_truehz"
  "$native" generate completions fish >"$to/usr/share/fish/vendor_completions.d/truehz.fish"
  chmod 755 "$to"
}

# make_deb BINARY ARCHITECTURE FOLDER
make_deb() {
  local to
  need_packages binutils
  to=$(mktemp -d)
  stage "$to" "$1" lib/systemd usr/share/zsh/vendor-completions
  install -Dm755 -t "$to/DEBIAN" "$root"/packaging/debian/{postinst,prerm,postrm}
  echo /etc/default/truehz >"$to/DEBIAN/conffiles"
  cat >"$to/DEBIAN/control" <<END
Package: truehz
Version: $version
Architecture: $2
Maintainer: The truehz contributors
Installed-Size: $(du -sk --exclude DEBIAN "$to" | cut -f 1)
Depends: libc6 (>= $(newest_glibc "$1"))
Section: admin
Priority: optional
Description: measure each CPU's real clock, and give Nomad one CPU total
 truehz measures the clock that each CPU sustains, checks cpuid, SMBIOS, cpufreq
 and /proc/cpuinfo against it, and writes Nomad's cpu_total_compute.
END
  # Debian 10 cannot unpack zstd.
  dpkg-deb --root-owner-group -Zxz --build "$to" "$3/truehz_${version}_$2.deb" >&2
  rm -rf "$to"
}

# make_rpm BINARY ARCHITECTURE FOLDER
make_rpm() {
  local to
  need_packages rpm
  to=$(mktemp -d)
  stage "$to/stage" "$1" usr/lib/systemd usr/share/zsh/site-functions
  rpmbuild --quiet -bb --target "$2" --define "_topdir $to" --define "_buildhost truehz" --define "truehz_stage $to/stage" \
    --define "truehz_version $version" "$root/packaging/truehz.spec" >&2
  cp "$to/RPMS/$2"/*.rpm "$3"
  rm -rf "$to"
}
