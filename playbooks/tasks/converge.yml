---
# Install, reboot and activate. site.yml runs these, and audit.yml rehearses them.
- name: Add the repositories
  ansible.builtin.import_role:
    name: gpufleet.cluster.repositories
  tags: [repositories, rdma, nvidia_driver, cuda, cudnn, nccl, container_toolkit, dcgm, frameworks]

- name: Hold the kernel
  ansible.builtin.import_role:
    name: gpufleet.cluster.package_holds
  tags: [package_holds]

- name: Block nouveau
  ansible.builtin.import_role:
    name: gpufleet.cluster.nouveau
  when: _gpufleet_plan.is_gpu_node
  tags: [nouveau]

# Before the driver, whose peer-memory module is built against it.
- name: Install the RDMA stack
  ansible.builtin.import_role:
    name: gpufleet.cluster.rdma
    tasks_from: install
  tags: [rdma]

- name: Install the driver
  ansible.builtin.import_role:
    name: gpufleet.cluster.nvidia_driver
    tasks_from: install
  when: _gpufleet_plan.is_gpu_node
  tags: [nvidia_driver]

- name: Install CUDA
  ansible.builtin.import_role:
    name: gpufleet.cluster.cuda
  when: _gpufleet_plan.is_gpu_node
  tags: [cuda]

- name: Install cuDNN
  ansible.builtin.import_role:
    name: gpufleet.cluster.cudnn
  when: _gpufleet_plan.is_gpu_node
  tags: [cudnn]

- name: Install NCCL
  ansible.builtin.import_role:
    name: gpufleet.cluster.nccl
    tasks_from: install
  when: _gpufleet_plan.is_gpu_node
  tags: [nccl]

- name: Install the container toolkit
  ansible.builtin.import_role:
    name: gpufleet.cluster.container_toolkit
    tasks_from: install
  when: _gpufleet_plan.is_gpu_node
  tags: [container_toolkit]

- name: Install the subnet manager
  ansible.builtin.import_role:
    name: gpufleet.cluster.opensm
    tasks_from: install
  tags: [opensm]

- name: Install the tuning
  ansible.builtin.import_role:
    name: gpufleet.cluster.tuning
    tasks_from: install
  tags: [tuning]

- name: Install the NFS server
  ansible.builtin.import_role:
    name: gpufleet.cluster.nfs_server
    tasks_from: install
  tags: [nfs_server]

- name: Install the NFS client
  ansible.builtin.import_role:
    name: gpufleet.cluster.nfs_client
    tasks_from: install
  tags: [nfs_client]

- name: Store the GPUs' layout
  ansible.builtin.import_role:
    name: gpufleet.cluster.gpu_settings
    tasks_from: install
  when: _gpufleet_plan.is_gpu_node
  tags: [gpu_settings]

- name: Reboot
  ansible.builtin.import_role:
    name: gpufleet.cluster.reboot
  tags: [reboot]

- name: Activate the driver
  ansible.builtin.import_role:
    name: gpufleet.cluster.nvidia_driver
    tasks_from: activate
  when: _gpufleet_plan.is_gpu_node
  tags: [nvidia_driver]

- name: Activate the RDMA stack
  ansible.builtin.import_role:
    name: gpufleet.cluster.rdma
    tasks_from: activate
  tags: [rdma]

- name: Activate the subnet manager
  ansible.builtin.import_role:
    name: gpufleet.cluster.opensm
    tasks_from: activate
  tags: [opensm]

- name: Configure NCCL
  ansible.builtin.import_role:
    name: gpufleet.cluster.nccl
    tasks_from: activate
  when: _gpufleet_plan.is_gpu_node
  tags: [nccl]

- name: Activate the tuning
  ansible.builtin.import_role:
    name: gpufleet.cluster.tuning
    tasks_from: activate
  tags: [tuning]

- name: Export the shares
  ansible.builtin.import_role:
    name: gpufleet.cluster.nfs_server
    tasks_from: activate
  tags: [nfs_server]

- name: Mount the shares
  ansible.builtin.import_role:
    name: gpufleet.cluster.nfs_client
    tasks_from: activate
  tags: [nfs_client]

- name: Apply the GPUs' settings
  ansible.builtin.import_role:
    name: gpufleet.cluster.gpu_settings
    tasks_from: activate
  when: _gpufleet_plan.is_gpu_node
  tags: [gpu_settings]

- name: Link the GPUs
  ansible.builtin.import_role:
    name: gpufleet.cluster.gpu_udev
  when: _gpufleet_plan.is_gpu_node
  tags: [gpu_udev]

# After the GPUs' settings, since the CDI specification lists the MIG devices.
- name: Activate the container toolkit
  ansible.builtin.import_role:
    name: gpufleet.cluster.container_toolkit
    tasks_from: activate
  when: _gpufleet_plan.is_gpu_node
  tags: [container_toolkit]

- name: Add what users meet
  ansible.builtin.include_tasks: workloads.yml
  when: _gpufleet_plan.has_workloads
  tags: [dcgm, frameworks, user_containers, spark_gpu, k8s_device_plugin]
