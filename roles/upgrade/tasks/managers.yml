---
- name: Ask every subnet manager whether it runs
  ansible.builtin.command:
    argv: [pgrep, --exact, opensm]
  loop: "{{ groups.subnet_managers }}"
  when: hostvars[item].opensm_state | default('present') != 'absent'
  delegate_to: "{{ item }}"
  ignore_unreachable: true
  changed_when: false
  failed_when: false
  register: _upgrade_managers

- name: Refuse to take the last one down
  gpufleet.cluster.upgrade_gate:
    moment: drained
    managers: "{{ _upgrade_managers.results }}"
