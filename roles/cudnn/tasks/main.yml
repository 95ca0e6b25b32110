---
- name: Install and hold cuDNN
  gpufleet.cluster.pinned_packages:
    name: cudnn
    packages: "{{ _gpufleet_plan.sets.cudnn.packages }}"
    rules: "{{ _gpufleet_plan.sets.cudnn.rules }}"
    sources: "{{ _gpufleet_sources }}"
    lock_timeout: "{{ _gpufleet_plan.settings.gpufleet_dpkg_lock_timeout }}"
  when: _gpufleet_plan.sets.cudnn is defined
  register: _cudnn_packages_outcome

- name: Unpack cuDNN's archive
  gpufleet.cluster.vendor_files:
    component: cudnn
    trees: "{{ _gpufleet_plan.files.cudnn }}"
    defer: "{{ _gpufleet_plan.files.defer | default(omit, true) }}"
    running_programs: "{{ _gpufleet_plan.cuda.running_programs }}"
    access: "{{ _gpufleet_access }}"
  when: _gpufleet_plan.files.cudnn | length > 0
  register: _cudnn_files_outcome

- name: Report the findings
  ansible.builtin.import_tasks: ../../needs_plan/tasks/verdict.yml
