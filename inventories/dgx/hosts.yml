---
# Two DGX H100 systems. Put in your own names, addresses and login.
gpu_nodes:
  hosts:
    dgx01:
      ansible_host: 192.0.2.11
    dgx02:
      ansible_host: 192.0.2.12
  vars:
    ansible_user: admin

# Login, build and CPU nodes get the GPU nodes' CUDA, libraries, environments and mounts. See docs/clients.md.
# gpu_clients:
#   hosts:
#     login01:
#       ansible_host: 192.0.2.21
#   vars:
#     ansible_user: admin

# OpenSM runs here, with the first host as master. Leave the group empty if a switch or UFM manages the fabric.
subnet_managers:
  hosts:
    dgx01:
    dgx02:

# These hosts export the shares.
nfs_servers:
  hosts:
    dgx01:

# Like NFS servers, these need a consent of their own to be rebooted.
slurm_controller:
  hosts:
    dgx01:
kube_control_plane:
  hosts:
    dgx01:
