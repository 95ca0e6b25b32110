---
requires_ansible: ">=2.18.0"
plugin_routing:
  modules:
    # On a converged node, site.yml runs these in shared round trips.
    apt_repositories: {action_plugin: gpufleet.cluster.converged_step}
    cdi_spec: {action_plugin: gpufleet.cluster.converged_step}
    container_runtime: {action_plugin: gpufleet.cluster.converged_step}
    cuda_environment: {action_plugin: gpufleet.cluster.converged_step}
    driver_activation: {action_plugin: gpufleet.cluster.converged_step}
    driver_build: {action_plugin: gpufleet.cluster.converged_step}
    driver_options: {action_plugin: gpufleet.cluster.converged_step}
    gpu_links: {action_plugin: gpufleet.cluster.converged_step}
    host_tuning: {action_plugin: gpufleet.cluster.converged_step}
    nccl_conf: {action_plugin: gpufleet.cluster.converged_step}
    nouveau_block: {action_plugin: gpufleet.cluster.converged_step}
    opensm_guard: {action_plugin: gpufleet.cluster.converged_step}
    rdma_activation: {action_plugin: gpufleet.cluster.converged_step}
    rdma_stack: {action_plugin: gpufleet.cluster.converged_step}
    update_guard: {action_plugin: gpufleet.cluster.converged_step}
