---
- name: Install and hold the CUDA toolkits
  gpufleet.cluster.pinned_packages:
    name: cuda
    packages: "{{ _gpufleet_plan.sets.cuda.packages }}"
    rules: "{{ _gpufleet_plan.sets.cuda.rules }}"
    sources: "{{ _gpufleet_sources }}"
    lock_timeout: "{{ _gpufleet_plan.settings.gpufleet_dpkg_lock_timeout }}"
  when: _gpufleet_plan.sets.cuda is defined
  register: _cuda_packages_outcome

- name: Install the toolkits that come as runfiles
  gpufleet.cluster.vendor_files:
    component: cuda
    trees: "{{ _gpufleet_plan.files.cuda }}"
    defer: "{{ _gpufleet_plan.files.defer | default(omit, true) }}"
    running_programs: "{{ _gpufleet_plan.cuda.running_programs }}"
    access: "{{ _gpufleet_access }}"
  when: _gpufleet_plan.files.cuda | length > 0
  register: _cuda_files_outcome

- name: Make one toolkit the default
  gpufleet.cluster.cuda_environment:
    toolkits: "{{ _gpufleet_plan.cuda.toolkits }}"
    running_programs: "{{ _gpufleet_plan.cuda.running_programs }}"
  module_defaults:
    gpufleet.cluster.cuda_environment: "{{ _gpufleet_plan.options.cuda_environment }}"
  when:
    - _gpufleet_plan.cuda.is_ours
    - not _cuda_packages_outcome.pending | default(false)
    - not _cuda_files_outcome.pending | default(false)
  register: _cuda_environment_outcome

- name: Report the findings
  ansible.builtin.import_tasks: ../../needs_plan/tasks/verdict.yml
