---
- name: Make the passive checks
  ansible.builtin.import_tasks: passive.yml

- name: Run a kernel on each GPU, if the node is idle
  gpufleet.cluster.cuda_check:
    ignored_gpus: "{{ _gpufleet_plan.settings.gpufleet_ignored_gpus }}"
    min_host_copy_gbytes_per_s: "{{ _gpufleet_plan.settings.verify_min_host_copy | default(omit, true) }}"
    container_image: "{{ _gpufleet_plan.settings.verify_container_image | default(omit, true) }}"
    timeout: "{{ _gpufleet_plan.settings.verify_cuda_timeout }}"
    summarised: true
  when:
    - _verify_health_outcome.can_run_cuda | default(false)
    - _gpufleet_plan.settings.verify_active or _gpufleet_run.startswith('upgrade') or _gpufleet_run == 'resume'
    - _gpufleet_run != 'audit'
  register: _verify_cuda_outcome

- name: Run the tests that the inventory asks for
  ansible.builtin.include_tasks:
    file: tests.yml
    apply:
      tags: [verify]
  when:
    - _gpufleet_plan.has_tests | default(false)
    # A client's environments are tested on the CPU, which is safe in the audit too.
    - _verify_cuda_outcome.gpus is defined or (_gpufleet_plan.is_client and _verify_health_outcome.facts is defined)
    - _gpufleet_run in ['verify', 'all_reduce', 'resume', 'acceptance', 'site', 'audit']
