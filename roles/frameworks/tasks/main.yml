---
- name: Install the tools that build the environments
  gpufleet.cluster.pinned_packages:
    name: frameworks
    packages: "{{ _gpufleet_plan.sets.frameworks.packages }}"
    rules: "{{ _gpufleet_plan.sets.frameworks.rules }}"
    sources: "{{ _gpufleet_distribution_sources }}"
    lock_timeout: "{{ _gpufleet_plan.settings.gpufleet_dpkg_lock_timeout }}"
  when: _gpufleet_plan.sets.frameworks is defined
  register: _frameworks_packages_outcome

- name: Build the environments
  gpufleet.cluster.python_environments:
    environments: "{{ _gpufleet_plan.frameworks.environments | gpufleet.cluster.with_build_variables(_gpufleet_environments) }}"
    running_programs: "{{ _gpufleet_plan.frameworks.running_programs | default(omit, true) }}"
    access: "{{ _gpufleet_access }}"
  module_defaults:
    gpufleet.cluster.python_environments: "{{ _gpufleet_plan.options.python_environments }}"
  when: _gpufleet_plan.frameworks.environments is defined
  register: _frameworks_environments_outcome

- name: Report the findings
  ansible.builtin.import_tasks: ../../needs_plan/tasks/verdict.yml
