---
- name: Check the package's name
  ansible.builtin.assert:
    that: truehz_package_type in ['.deb', '.rpm']
    fail_msg: truehz_package must name a .deb or an .rpm
    quiet: true

# The package managers go by a file's ending, which a URL's query hides.
- name: Make a folder for the download
  ansible.builtin.tempfile:
    state: directory
  register: truehz_download
  when: "'://' in truehz_package"
  check_mode: false
  changed_when: false

- name: Install it
  vars:
    truehz_package_file: >-
      {{ truehz_download.path ~ '/truehz' ~ truehz_package_type if truehz_download is not skipped else truehz_package }}
  block:
    - name: Download the package
      ansible.builtin.get_url:
        url: "{{ truehz_package }}"
        dest: "{{ truehz_package_file }}"
        mode: "0644"
      when: truehz_download is not skipped
      check_mode: false
      changed_when: false

    - name: Install the .deb
      ansible.builtin.apt:
        deb: "{{ truehz_package_file }}"
      when: truehz_package_type == '.deb'

    - name: Install the RPM
      ansible.builtin.dnf:
        name: "{{ truehz_package_file }}"
        disable_gpg_check: true
      when: truehz_package_type == '.rpm'
  always:
    - name: Remove the download
      ansible.builtin.file:
        path: "{{ truehz_download.path }}"
        state: absent
      when: truehz_download is not skipped
      check_mode: false
      changed_when: false
