---
_drain_settings: "{{ _gpufleet_plan.settings }}"
_drain_host: "{{ _drain_settings.drain_kubernetes_host or _gpufleet_kubectl_host }}"
# Our playbooks set _drain_owner, _drain_state and _drain_reason. An operator sets drain_state and drain_reason.
_drain_request:
  state: "{{ _drain_state | default(_drain_settings.drain_state) }}"
  owner: "{{ _drain_owner | default('operator') }}"
  reason: "{{ _drain_reason | default(_drain_settings.drain_reason if _drain_settings.drain_state == 'drained' else '') }}"
  # To resume, wait five minutes: the scheduler may have rebooted with the node.
  timeout: "{{ _drain_patience if _drain_state | default(_drain_settings.drain_state) == 'drained' else 300 }}"
# With _drain_waits false, it only tells the schedulers.
_drain_patience: "{{ [_drain_settings.drain_timeout, 1] | max if _drain_waits | default(true) else 0 }}"

_drain_stays_closed: "{{ [_drain_node, _drain_kubernetes] | map(attribute='stays_closed', default='') | select | join('; ') }}"
_drain_result: "{{ 'no_scheduler' if not _drain_node.schedulers else 'stays_closed' if _drain_stays_closed else _drain_request.state }}"
_drain_sentences:
  no_scheduler: The node has no scheduler to tell, so nothing keeps new work off it.
  stays_closed: "The node stays out of service. {{ _drain_stays_closed }}"
  drained: The node's schedulers give it no new work.
  resumed: The node is back in service.
