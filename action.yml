name: Install truehz
description: Installs the truehz binary of this action's own release, and checks its checksum.

runs:
  using: composite
  steps:
    - shell: bash
      env:
        RELEASES: ${{ github.server_url }}/${{ github.action_repository || github.repository }}/releases/download
      run: bash "$GITHUB_ACTION_PATH/packaging/install-release" "$RELEASES"
