#cloud-config
# Installs truehz if the image lacks it, and puts these options in force, also where the unit has run with others.
# Among several parts of user data, put this one last: it adds its lists to those of the earlier parts.
merge_how:
  - name: list
    settings: [append]
  - name: dict
    settings: [no_replace, recurse_list]
write_files:
  # Everyone can read this file, so keep a token in TRUEHZ_TOKEN_FILE.
  - path: /etc/default/truehz
    content: |
      TRUEHZ_BASIS=measured
runcmd:
  # cloud-init joins all commands into one script. In a shell of its own, a failure here ends only this step.
  - - sh
    - -ec
    - |
      if ! command -v truehz >/dev/null; then
        folder=$(mktemp -d)
        trap 'rm -rf "$folder"' EXIT
        curl -fsSL --connect-timeout 10 --max-time 60 --retry 3 --retry-connrefused -o "$folder/truehz.deb" \
          "https://files.example.com/truehz_0.5.0_$(dpkg --print-architecture).deb"
        dpkg --force-confold -i "$folder/truehz.deb"
      fi
      # Nomad may be installed later.
      mkdir -p /etc/nomad.d
      systemctl daemon-reload
      systemctl enable truehz
      # If Nomad has just started, it cannot show yet that a lower total fits.
      truehz apply || { sleep 30; truehz apply; }
      if systemctl cat nomad >/dev/null 2>&1; then systemctl try-restart nomad; fi
