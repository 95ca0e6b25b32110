---
- name: Download the new packages, and the old ones for a rollback
  gpufleet.cluster.upgrade_packages:
    step: stage
    sets: "{{ _gpufleet_plan.sets.values() | list }}"
    sources: "{{ _gpufleet_sources }}"
    planned: "{{ _upgrade_plan_outcome.sets }}"
    runfiles: "{{ _gpufleet_plan.files.driver }}"
    access: "{{ _gpufleet_access }}"
    require_rollback: "{{ _upgrade_settings.upgrade_needs_way_back }}"
  register: _upgrade_staged
