---
- name: Pull the images
  gpufleet.cluster.container_images:
    images: "{{ _gpufleet_plan.user_containers.images | map(attribute='image') | list }}"
    foreseen: "{{ _gpufleet_plan.settings.container_toolkit_install_docker }}"
  module_defaults:
    gpufleet.cluster.container_images: "{{ _gpufleet_plan.options.container_images }}"
  when: _gpufleet_plan.user_containers.images | default([]) | length > 0
  register: _user_containers_images_outcome

- name: Install or remove the launcher
  gpufleet.cluster.user_launcher:
    content: "{{ lookup('ansible.builtin.file', 'gpu_run.py', rstrip=false) if _gpufleet_plan.settings.user_containers_launcher else omit }}"
  when: _gpufleet_plan.user_containers.has_launcher | default(false)
  register: _user_containers_launcher_outcome

- name: Report the findings
  ansible.builtin.import_tasks: ../../needs_plan/tasks/verdict.yml
