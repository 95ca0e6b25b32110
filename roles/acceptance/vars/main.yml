---
_acceptance_settings: "{{ _gpufleet_plan.settings | default({}) }}"
_acceptance_test: "{{ _gpufleet_plan.acceptance.fleet if _gpufleet_run == 'acceptance' else _gpufleet_plan.acceptance.node }}"
_acceptance_has_kubernetes: "{{ 'kubernetes' in _acceptance_survey_outcome.schedulers | default([]) }}"
_acceptance_kubernetes_node: "{{ _acceptance_settings.drain_kubernetes_node or _acceptance_survey_outcome.hostname }}"
# Ansible evaluates this for a task that it skips too.
_acceptance_kubectl_host: "{{ _acceptance_settings.drain_kubernetes_host | default(_gpufleet_kubectl_host, true) }}"
# The load has a deadline of its own on the node. This one ends a login that hangs.
_acceptance_timeout_s: "{{ 2 * _acceptance_test.duration_s | int + 3600 }}"
