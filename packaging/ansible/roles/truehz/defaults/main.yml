---
# A path on the node, or a URL, of the .deb or the RPM. Empty leaves what is installed.
truehz_package: ""
# The lines of /etc/default/truehz, such as {TRUEHZ_SHEET: "nomad:truehz/sheet", TRUEHZ_PUBLISH: true}.
# Keep a token in a file, and name that with TRUEHZ_TOKEN_FILE. With a token or password here, only root can read the settings.
truehz_settings: {}
truehz_timer: false
# A Nomad that is stopped stays stopped.
truehz_restart_nomad: true
# For baking an image: install, write the settings and enable the units. Nothing is measured, stored or started.
truehz_enable_only: false
# Lower the CPU total even if the node's running jobs do not fit it.
truehz_allow_over_allocation: false
