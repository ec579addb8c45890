---
- name: Install the package
  ansible.builtin.include_tasks: install.yml
  when: truehz_package | length > 0

- name: See whether truehz is there, which in check mode it may not be yet
  ansible.builtin.stat:
    path: /usr/bin/truehz
  register: truehz_binary

- name: Write the settings
  ansible.builtin.template:
    src: truehz.j2
    dest: /etc/default/truehz
    mode: "{{ '0600' if truehz_has_secret else '0644' }}"
  # The old file may hold a token even if the new one does not.
  diff: false
  register: truehz_file

- name: Enable the units, for an image
  ansible.builtin.systemd:
    name: "{{ item.name }}"
    enabled: "{{ item.enabled }}"
  loop:
    - {name: truehz.service, enabled: true}
    - {name: truehz-status.timer, enabled: "{{ truehz_timer }}"}
  when:
    - truehz_enable_only | bool
    - truehz_binary.stat.exists or not ansible_check_mode

- name: Put the CPU total in force
  ansible.builtin.include_tasks: apply.yml
  when:
    - not truehz_enable_only | bool
    - truehz_binary.stat.exists or not ansible_check_mode
