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
  ansible.builtin.fail:
    msg: No other subnet manager is running. Bring one back, or take it out of the group subnet_managers.
  vars:
    _upgrade_asked: "{{ _upgrade_managers.results | reject('skipped') | list }}"
    _upgrade_running: "{{ _upgrade_asked | selectattr('rc', 'defined') | selectattr('rc', 'eq', 0) | map(attribute='item') | list }}"
    # Only status 1 says that there is none. Without pgrep, this node's manager may be the one that runs.
    _upgrade_stopped: "{{ _upgrade_asked | selectattr('rc', 'defined') | selectattr('rc', 'eq', 1) | map(attribute='item') | list }}"
  when: _upgrade_asked | length > 1 and _upgrade_running | difference([inventory_hostname]) == [] and inventory_hostname not in _upgrade_stopped
