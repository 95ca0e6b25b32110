---
- name: Load the GPUs again
  module_defaults:
    gpufleet.cluster.gpu_stress:
      duration: "{{ _acceptance_test.retest_duration_s }}"
      ignored_gpus: "{{ _acceptance_settings.gpufleet_ignored_gpus }}"
      max_temperature_c: "{{ _acceptance_settings.verify_max_temperature | default(omit, true) }}"
      library_folder: "{{ _acceptance_settings.acceptance_library_folder | default(omit, true) }}"
      summarised: true
  block:
    - name: Start the retest
      gpufleet.cluster.gpu_stress:
        state: started
      when: inventory_hostname in _acceptance_suspects_outcome.suspects | default([])
      register: _acceptance_restart_outcome

    - name: Wait for the retest
      gpufleet.cluster.gpu_stress:
      timeout: "{{ _acceptance_timeout_s }}"
      when: _acceptance_restart_outcome.state is defined
      register: _acceptance_retest_outcome
