---
- name: Read the node
  vars:
    _gpufleet_run: bundle
  # Temporary files, Ansible's too, go to memory, since the disk may be full. Python takes the first that it can write.
  environment:
    TMPDIR: /run
    TEMP: /dev/shm
  # Whatever has been read when a node breaks or goes down is still written.
  ignore_unreachable: true
  ignore_errors: true  # noqa: ignore-errors
  block:
    # Each timeout is for a connection that hangs. The modules end before it.
    - name: Read the logs
      gpufleet.cluster.bundle_parts:
        half: logs
      timeout: 240
      register: _bundle_logs

    - name: Make the plan
      ansible.builtin.import_role:
        name: gpufleet.cluster.gpufleet
        rolespec_validate: false
      timeout: 60
      when: _bundle_logs.kept is defined

    - name: Run the passive checks, nvidia-smi and nvidia-bug-report.sh
      gpufleet.cluster.bundle_parts:
        half: gpus
      timeout: 600
      when: _bundle_logs.kept is defined
      register: _bundle_gpus

- name: Write the bundle
  gpufleet.cluster.bundle_file:
  register: _bundle_file

- name: Print the paths  # noqa: run-once[task]
  gpufleet.cluster.bundle_summary:
  run_once: true
