---
_drain_settings: "{{ _gpufleet_plan.settings }}"
_drain_host: "{{ _drain_settings.drain_kubernetes_host or _gpufleet_kubectl_host }}"
_drain_order:
  state: "{{ _drain_state | default(_drain_settings.drain_state) }}"
  owner: "{{ 'upgrade' if _drain_state is defined else 'operator' }}"
  reason: "{{ _drain_reason | default(_drain_settings.drain_reason if _drain_settings.drain_state == 'drained' else '') }}"
  # A scheduler that comes back with the node gets five minutes.
  timeout: "{{ [_drain_settings.drain_timeout, 1] | max if _drain_state | default(_drain_settings.drain_state) == 'drained' else 300 }}"
