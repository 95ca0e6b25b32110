---
- name: Write Spark's GPU settings
  gpufleet.cluster.spark_gpu:
    conf_dir: "{{ _gpufleet_plan.spark_gpu.conf_dir }}"
    gpus: "{{ _gpufleet_plan.spark_gpu.gpus }}"
    ignored_gpus: "{{ _gpufleet_plan.settings.gpufleet_ignored_gpus }}"
    exclusive: true
  module_defaults:
    gpufleet.cluster.spark_gpu: "{{ _gpufleet_plan.options.spark_gpu }}"
  when: _gpufleet_plan.spark_gpu.conf_dir is defined
  register: _spark_gpu_outcome

- name: Report the findings
  ansible.builtin.import_tasks: ../../needs_plan/tasks/verdict.yml
