---
- name: Install the .deb
  ansible.builtin.apt:
    deb: "{{ truehz_package }}"
  when: truehz_package.endswith('.deb')

- name: Install the RPM
  ansible.builtin.dnf:
    name: "{{ truehz_package }}"
    disable_gpg_check: true
  when: truehz_package.endswith('.rpm')

- name: See whether truehz is there, which in check mode it may not be yet
  ansible.builtin.stat:
    path: /usr/bin/truehz
  register: truehz_binary

- name: Write the settings
  ansible.builtin.template:
    src: truehz.j2
    dest: /etc/default/truehz
    mode: "0644"
  register: truehz_file

- name: Put the CPU total in force
  when: truehz_binary.stat.exists or not ansible_check_mode
  block:
    # The settings go in directly, since check mode has not written them.
    - name: Apply the CPU total
      ansible.builtin.command:
        cmd: >-
          truehz apply --settings - --format json {{ '--check' if ansible_check_mode else '' }}
          {{ '--allow-over-allocation' if truehz_allow_over_allocation else '' }}
        stdin: "{{ lookup('ansible.builtin.template', 'truehz.j2') }}"
      check_mode: false
      register: truehz_apply
      failed_when: truehz_apply.rc not in [0, 3] or (truehz_apply.stdout | from_json).reason == 'would-over-allocate'
      changed_when: truehz_apply.rc in [0, 3] and (truehz_apply.stdout | from_json).changed

    # If the unit had not run, the next start of Nomad would run it, and nobody would see its result.
    - name: Check the CPU total at every boot
      ansible.builtin.systemd:
        name: truehz.service
        enabled: true
        state: started
        daemon_reload: "{{ truehz_file is changed }}"

    - name: Set the timer
      ansible.builtin.systemd:
        name: truehz-status.timer
        enabled: "{{ truehz_timer }}"
        state: "{{ 'started' if truehz_timer else 'stopped' }}"

    - name: Ask the agent, so that a restart which an earlier run missed is made now
      ansible.builtin.command: truehz status --format json
      check_mode: false
      register: truehz_status
      failed_when: truehz_status.stdout == ''
      changed_when: false

    # Jobs that came after a lower total was stored may not fit it. `truehz status` then warns, and Nomad keeps the old one.
    - name: Restart Nomad
      vars:
        truehz_agent: "{{ truehz_status.stdout | from_json }}"
      ansible.builtin.systemd:
        name: nomad.service
        state: restarted
      when:
        - truehz_restart_nomad
        - truehz_agent.state != 'not-loaded'
        - truehz_apply is changed or truehz_agent.state == 'restart-pending'
        - truehz_allow_over_allocation or truehz_agent.fits_after_restart is not false
