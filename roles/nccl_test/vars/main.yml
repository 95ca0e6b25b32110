---
_nccl_test_part: "{{ _nccl_test_teams.by_host[inventory_hostname] | default({}) }}"
