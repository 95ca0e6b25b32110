"""Reports in which every text that a node or a site supplies is of the caller's choosing."""

import copy

from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.findings import finding
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report import overview
from tests.unit.report import fleets, generated

_OURS = {"status", "standing", "state", "outliers", "created", "measured", "expires", "kind"}
_PIECES = ("<b>", "</script>", "]]>", "-->", '"', "'", "\\", "\\n", "&", "{{ 7 }}", "\n", "\r", "\t", "\0", "\x1b[2J")
_UNSEEN = ("\ud800", "\udcff", "\u202e", "\u2066", "\u2028", "\x85", "\ufffe", "\uffff")

texts = st.lists(st.sampled_from(_PIECES + _UNSEEN) | st.text(max_size=3), min_size=1, max_size=6).map("".join)


def report(text):
    plain = generated.report(4)
    for node in plain["nodes"]:
        node["findings"] = node["findings"][-4:]
        if node["facts"]:
            node["facts"]["topology"] = {f"GPU0{text}": {f"NIC0{text}": "PIX"}}
    plain["nodes"][0]["findings"].append({**plain["nodes"][0]["findings"][0], "status": "skip"})
    plain["bandwidth"] = {
        kind: {host + text: figures for host, figures in hosts.items()} for kind, hosts in plain["bandwidth"].items()
    }
    return _with_history(_spoiled({**plain, "note": "note", "left_out": ["spare"]}, text), text)


def _with_history(now, text):
    """Since the report before it, one node has lost a GPU, had another replaced and been put in quarantine."""
    for node in now["nodes"]:
        node["checked"] = now["created"]
    before = copy.deepcopy(now)
    node = next(node for node in now["nodes"] if node["facts"])
    fleets.remove_gpu(node, 5)
    node["facts"]["gpus"][0]["serial"], node["facts"]["kernel"] = f"new{text}", f"new{text}"
    node["facts"]["watch"] = {
        "known_gpus": 8,
        "quarantine": {"since": generated.CREATED, "reason": text, "schedulers": [text]},
    }
    node["findings"].append(finding(f"new{text}", "warn", text))
    run = overview.Run("second", {node["name"]: node for node in now["nodes"]}, gpu_nodes=now["left_out"])
    return overview.added(now, before, run)


def _spoiled(value, text):
    if isinstance(value, dict):
        return {key: inner if key in _OURS else _spoiled(inner, text) for key, inner in value.items()}
    if isinstance(value, list):
        return [_spoiled(inner, text) for inner in value]
    return value + text if isinstance(value, str) else value
