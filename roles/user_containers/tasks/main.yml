---
- name: Pull the images
  gpufleet.cluster.container_images:
    images: "{{ _gpufleet_plan.user_containers.images | map(attribute='image') | list }}"
    runtime: "{{ _gpufleet_plan.settings.user_containers_runtime | default(omit, true) }}"
    foreseen: "{{ _gpufleet_plan.settings.container_toolkit_install_docker }}"
  when: _gpufleet_plan.user_containers.images | default([]) | length > 0
  register: _user_containers_images_outcome

- name: Install the launcher
  ansible.builtin.copy:
    src: gpu_run.py
    dest: /usr/local/bin/gpu-run
    owner: root
    group: root
    mode: "0755"
  when: _gpufleet_plan.user_containers.images is defined and _gpufleet_plan.settings.user_containers_launcher is true
  register: _user_containers_launcher_outcome

- name: Remove the launcher
  ansible.builtin.file:
    path: /usr/local/bin/gpu-run
    state: absent
  when: _gpufleet_plan.user_containers.images is defined and _gpufleet_plan.settings.user_containers_launcher is false
  register: _user_containers_removal_outcome
