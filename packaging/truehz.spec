# It packs a tree that scripts/package has staged.
%global __os_install_post %{nil}
%global _build_id_links none
%global _binary_payload w6.xzdio

Name: truehz
Version: %{truehz_version}
Release: 1
Summary: Measure each CPU's real clock, and give Nomad one CPU total
License: MIT OR Apache-2.0
AutoReqProv: no
Requires: glibc >= 2.28

%description
truehz measures the clock that each CPU sustains, checks cpuid, SMBIOS, cpufreq
and /proc/cpuinfo against it, and writes Nomad's cpu_total_compute.

%install
cp -a %{truehz_stage}/. %{buildroot}/

%post
if [ -d /run/systemd/system ]; then systemctl daemon-reload || :; fi

%preun
if [ "$1" = 0 ] && command -v systemctl >/dev/null; then
  systemctl --quiet disable truehz.service truehz-status.timer truehz-check.timer || :
  [ ! -d /run/systemd/system ] || systemctl stop truehz.service truehz-status.timer truehz-check.timer || :
fi

%postun
if [ -d /run/systemd/system ]; then systemctl daemon-reload || :; fi

%files
%config(noreplace) /etc/default/truehz
/usr/bin/truehz
/usr/lib/systemd/system/truehz*
/usr/lib/systemd/system-generators/truehz-generator
/usr/share/bash-completion/completions/truehz
/usr/share/fish/vendor_completions.d/truehz.fish
/usr/share/zsh/site-functions/_truehz
/usr/share/man/man1/truehz*
/usr/share/doc/truehz
/usr/share/truehz
