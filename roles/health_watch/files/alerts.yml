---
# Prometheus alert rules for the metrics that gpufleet-health gives node_exporter. docs/watch-hooks.md explains them.
# Series are matched on all of their target's labels, so the rules hold whatever labels a site gives its targets.
groups:
  - name: gpufleet-health
    interval: 1m
    rules:
      # After a power cut, the links of a node wait for their switches. A fault that is confirmed has a rule of its own.
      - alert: GpufleetNodeUnhealthy
        expr: |
          gpufleet_watch_healthy == 0
          unless gpufleet_watch_paused == 1
          unless gpufleet_watch_boot_timestamp_seconds > time() - 15 * 60
          unless gpufleet_watch_expiry_timestamp_seconds < time()
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A check fails on {{ $labels.instance }}."
          description: Run `gpufleet-health status` on the node. The cause may be drift, which site.yml repairs.

      # Outside /run, the file of the boot before is served until the first pass.
      - alert: GpufleetNodeFault
        expr: |
          gpufleet_watch_cause_info
          unless ignoring (check, device) gpufleet_watch_expiry_timestamp_seconds < time()
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has a fault that would hurt a job: {{ $labels.check }} on {{ $labels.device }}."
          description: Run `gpufleet-health status` on the node.

      - alert: GpufleetWatchStale
        expr: gpufleet_watch_expiry_timestamp_seconds < time()
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The metrics of the watch on {{ $labels.instance }} are no longer rewritten."
          description: Run `gpufleet-health status` and `journalctl -u gpufleet-health` on the node.

      # A node that is down has `up == 0`, and one that never had a watch has nothing to lose.
      - alert: GpufleetWatchMissing
        expr: |
          up == 1
          and present_over_time(gpufleet_watch_healthy[1d])
          unless gpufleet_watch_healthy
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "node_exporter on {{ $labels.instance }} no longer has the metrics of the watch."
          description: Run `gpufleet-health status` on the node, and compare --collector.textfile.directory with health_watch_textfile_dir.

      - alert: GpufleetNodeQuarantined
        expr: gpufleet_watch_quarantined == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is in quarantine."
          description: Once it is repaired, run resume.yml.

      - alert: GpufleetBreakerHolds
        expr: |
          gpufleet_watch_held_in_service == 1
          unless gpufleet_watch_expiry_timestamp_seconds < time()
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has a fault and still takes jobs, because too many nodes are in quarantine."
          description: Look for a cause that they share. Return the cured ones with resume.yml, or drain this one by hand.

      - alert: GpufleetReplacePart
        expr: |
          gpufleet_watch_reboots_outlived
          unless ignoring (check, device) gpufleet_watch_expiry_timestamp_seconds < time()
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.check }} on {{ $labels.device }} of {{ $labels.instance }} has outlived {{ $value }} reboots."
          description: "`gpufleet-health status` names the part to replace, and bundle.yml collects what the vendor will ask for."
