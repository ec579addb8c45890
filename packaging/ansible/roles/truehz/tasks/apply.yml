---
# The settings go in directly, since check mode has not written them. Ansible would log them with the task.
- name: Apply the CPU total
  ansible.builtin.command:
    cmd: >-
      truehz apply --settings - --format json {{ '--check' if ansible_check_mode else '' }}
      {{ '--allow-over-allocation' if truehz_allow_over_allocation else '' }}
    stdin: "{{ lookup('ansible.builtin.template', 'truehz.j2') }}"
  no_log: "{{ truehz_has_secret }}"
  check_mode: false
  register: truehz_apply
  failed_when: false
  changed_when: truehz_apply.rc in [0, 3] and (truehz_apply.stdout | from_json).changed

- name: Stop if truehz failed
  ansible.builtin.fail:
    msg: "{{ truehz_apply.stderr or truehz_apply.msg }}"
  when: truehz_apply.rc not in [0, 3]

- name: Stop if truehz refused a lower total
  ansible.builtin.fail:
    msg: "{{ ((truehz_apply.stdout | from_json).warnings | selectattr('code', 'eq', 'would-over-allocate') | first).message }}"
  when: (truehz_apply.stdout | from_json).reason == 'would-over-allocate'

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

- name: See whether Nomad runs
  ansible.builtin.command: systemctl is-active nomad.service
  check_mode: false
  register: truehz_nomad
  failed_when: false
  changed_when: false

- name: Bring a running Nomad up to date
  when:
    - truehz_restart_nomad
    - truehz_nomad.rc == 0
  block:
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
        - truehz_agent.state != 'not-loaded'
        - truehz_apply is changed or truehz_agent.state == 'restart-pending'
        - truehz_allow_over_allocation or truehz_agent.fits_after_restart is not false
