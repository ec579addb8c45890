#cloud-config
# Installs truehz if the image lacks it, and puts these options in force, also where the unit has run with others.
write_files:
  - path: /etc/default/truehz
    content: |
      TRUEHZ_BASIS=nominal
runcmd:
  - |
    set -e
    if ! command -v truehz >/dev/null; then
      curl -fsSLo /tmp/truehz.deb "https://files.example.com/truehz_0.4.0_$(dpkg --print-architecture).deb"
      dpkg --force-confold -i /tmp/truehz.deb
    fi
    systemctl daemon-reload
    truehz apply
    systemctl enable --now truehz
    # If Nomad has started and has jobs that a lower total would not fit, truehz has failed above, and this does not run.
    systemctl try-restart nomad
