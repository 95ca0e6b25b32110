---
# Two tasks, so that all nodes are under load together however few the forks.
- name: Load the GPUs
  module_defaults:
    gpufleet.cluster.gpu_stress:
      duration: "{{ _acceptance_test.duration_s }}"
      ignored_gpus: "{{ _acceptance_settings.gpufleet_ignored_gpus }}"
      max_temperature_c: "{{ _acceptance_settings.verify_max_temperature | default(omit, true) }}"
      library_folder: "{{ _acceptance_settings.acceptance_library_folder | default(omit, true) }}"
      summarised: true
  block:
    - name: Start the load
      gpufleet.cluster.gpu_stress:
        state: started
      when: _verify_health_outcome.can_run_cuda | default(false)
      register: _acceptance_start_outcome

    - name: Wait for the load
      gpufleet.cluster.gpu_stress:
      timeout: "{{ _acceptance_timeout_s }}"
      when: _acceptance_start_outcome.state is defined
      register: _acceptance_stress_outcome
