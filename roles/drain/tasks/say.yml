---
- name: Say where the node stands
  ansible.builtin.debug:
    msg: "{{ _drain_sentences[_drain_result] }}"
