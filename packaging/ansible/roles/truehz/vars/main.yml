---
truehz_package_type: "{{ truehz_package | urlsplit('path') | splitext | last }}"
truehz_has_secret: "{{ 'NOMAD_TOKEN' in truehz_settings or 'NOMAD_HTTP_AUTH' in truehz_settings }}"
