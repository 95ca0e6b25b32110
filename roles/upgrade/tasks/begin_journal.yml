---
- name: Record the node's packages and health
  gpufleet.cluster.upgrade_journal:
    step: begin
    run: "{{ _upgrade_run }}"
    before:
      kinds: "{{ ['driver'] if _upgrade_is_maintenance else _upgrade_kinds }}"
      staged:
        moved: "{{ _upgrade_staged.moved }}"
        added: "{{ _upgrade_staged.added }}"
        runfile: "{{ _upgrade_staged.runfile }}"
        moves_kernel: "{{ _gpufleet_plan.sets.kernel is defined }}"
      baseline: "{{ _upgrade_health.baseline }}"
  register: _upgrade_journal
