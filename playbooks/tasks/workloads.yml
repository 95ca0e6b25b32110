---
# Each is off unless the inventory asks for it.
- name: Run DCGM
  ansible.builtin.import_role:
    name: gpufleet.cluster.dcgm
  tags: [dcgm]

- name: Build the Python environments
  ansible.builtin.import_role:
    name: gpufleet.cluster.frameworks
  tags: [frameworks]

- name: Prepare the users' containers
  ansible.builtin.import_role:
    name: gpufleet.cluster.user_containers
  tags: [user_containers]

- name: Configure Spark
  ansible.builtin.import_role:
    name: gpufleet.cluster.spark_gpu
  tags: [spark_gpu]

- name: Offer the GPUs to Kubernetes
  ansible.builtin.import_role:
    name: gpufleet.cluster.k8s_device_plugin
  tags: [k8s_device_plugin]
