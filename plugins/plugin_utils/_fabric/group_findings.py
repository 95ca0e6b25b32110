"""Turns a team's all-reduces through libnccl into each node's findings and figures. No I/O."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

from ...module_utils._collectives.figures import Figure
from ...module_utils._core.findings import UNTESTED, WHOLE_NODE, Finding, Status, finding, measured, of_kind
from .._core.host_list import host_list
from .regrouping import Doubt, Search, Verdict
from .teams import Team
from .trials import Trial, Trials

CHECK = "nccl.all_reduce"
WITHIN, ACROSS = "libnccl within the node", "libnccl across nodes"
_EXPECTED = "right sums, as fast as like nodes"
_MOST_TRIALS_SHOWN = 3
_TESTS = {1: "libnccl, one node", 2: "libnccl, two nodes"}

#: Why no node can be named, and what to do then.
_DOUBTS: dict[Doubt, tuple[str, str]] = {
    "too_few": (
        "No sound pair of like nodes was there to test it against",
        "Run it again with more like nodes, and run fabric.yml.",
    ),
    "pair": ("Each of the two passes with other nodes", "Check the path between the two, with fabric.yml."),
    "switch": (
        "Several nodes fail alike, so the fault may be in a switch or a link that they share",
        "Check the switches between these nodes, and run fabric.yml.",
    ),
    "group": ("Its smaller groups pass", "Check the links between the switches, and the nodes' limits on open files."),
    "intermittent": (
        "The fault comes and goes",
        "Run it again, and look at the error counters in verify.yml's report.",
    ),
}


class Departure(TypedDict):
    """Why a node has left the rounds early."""

    reason: Literal["stopped", "busy", "stuck", "no_library", "sockets", "unknown_network"]
    detail: str


class NodeResult(TypedDict):
    findings: list[Finding]
    figures: list[Figure]
    #: Bus bandwidths: the node's best alone, its best in a pair, and that of its largest group of more nodes.
    #: None without a result, and within a node of one GPU.
    within_gbytes_per_s: float | None
    pair_gbytes_per_s: float | None
    team_gbytes_per_s: float | None


def of_team(
    team: Team, search: Search, departures: Mapping[str, Departure], has_company: bool
) -> dict[str, NodeResult]:
    """`has_company` says whether the run has other nodes than this team's only one."""
    trials, verdicts = search.trials, search.verdicts()
    of_node = defaultdict(list)
    for trial in trials.all:
        for host in trial.nodes:
            of_node[host].append(trial)
    results, names, finished = {}, _Names(), set(search.last_team)
    for host in team.nodes:
        shown = _representatives(of_node[host], trials, is_cleared=host not in verdicts)
        alone, across = shown[0], [trial for trial in shown[1:] if trial]
        findings = {WITHIN: _passed(WITHIN, [alone], team, trials)} if alone else {}
        if across and host in finished:
            findings[ACROSS] = _passed(ACROSS, across, team, trials)
        if verdict := verdicts.get(host):
            subject = WITHIN if len(verdict.evidence[0].nodes) == 1 else ACROSS
            findings[subject] = _failed(subject, verdict, trials, names)
        listed = _completed(findings, departures.get(host), team, has_company, host in verdicts)
        within, pair, whole = (trial.bus_gbytes_per_s if trial else None for trial in shown)
        figures = {
            WITHIN: {"bus_gbytes_per_s": within},
            ACROSS: {"pair_gbytes_per_s": pair, "team_gbytes_per_s": whole},
        }
        statuses = {item["subject"]: item["status"] for item in listed}
        results[host] = NodeResult(
            findings=[measured(item, {WHOLE_NODE: figures.get(item["subject"], {})}) for item in listed],
            figures=[_figure(trial, team, statuses, names) for trial in shown if trial],
            within_gbytes_per_s=within,
            pair_gbytes_per_s=pair,
            team_gbytes_per_s=whole,
        )
    return results


class _Names(dict[int, str]):
    """A thousand nodes share the trial of their whole team, whose names are folded only once."""

    def of(self, trial: Trial) -> str:
        if id(trial) not in self:
            self[id(trial)] = host_list(trial.nodes)
        return self[id(trial)]


def _representatives(own: Sequence[Trial], trials: Trials, is_cleared: bool) -> list[Trial | None]:
    """Alone, in a pair, and in a larger group. A cleared node is not shown with what another node has spoilt."""
    found: list[Trial | None] = []
    for kind in (1, 2, 3):
        fitting = [trial for trial in own if min(len(trial.nodes), 3) == kind]
        fitting = [trial for trial in fitting if not (is_cleared and trials.symptom(trial))]
        found.append(max(fitting, key=lambda trial: (len(trial.nodes), trial.bus_gbytes_per_s or 0), default=None))
    return found


def _passed(subject: str, shown: Sequence[Trial], team: Team, trials: Trials) -> Finding:
    """For groups that are no slower than their peers. The site's own floor fails one, and the profile's warns."""
    parts, below = ["the sums are right"], set()
    for trial in shown:
        size, bus = len(trial.nodes), trial.bus_gbytes_per_s
        if bus is None:
            parts.append("one GPU has no bus bandwidth" if team.gpus * size == 1 else "")
            continue
        usual, floors = trials.reference(trial), team.floors(size)
        peers = f"like groups reach {usual:.1f}" if usual else "there is no like group to compare it with"
        where = {1: "", 2: " in a pair"}.get(size, f" with {size} nodes")
        parts.append(f"{bus:.1f} GB/s of bus bandwidth{where}, and {peers}")
        for status, floor, whose in (
            ("fail", floors.of_site, "your floor"),
            ("warn", floors.of_profile, "the profile's"),
        ):
            if floor and bus < floor:
                below.add(status)
                parts[-1] += f", while {whose} is {floor:g}"
    outcome: Status = "fail" if "fail" in below else "warn" if below else "pass"
    remedy = "Run verify.yml to check NVLink and ACS, and fabric.yml to find a slow rail."
    return of_kind("below_floor", finding(CHECK, outcome, subject, _EXPECTED, "; ".join(filter(None, parts)), remedy))


def _failed(subject: str, verdict: Verdict, trials: Trials, names: _Names) -> Finding:
    def told(trial: Trial) -> str:
        symptom, name = trials.symptom(trial), names.of(trial)
        if symptom == "slow":
            usual = trials.reference(trial)
            return f"{name} reached {trial.bus_gbytes_per_s:.1f} GB/s, and like groups {usual:.1f}"
        verb = {"wrong": "got wrong sums,", "hang": "did not finish,", "error": "failed with"}[symptom or "error"]
        return f"{name} {verb} {trial.detail}"

    found = "; ".join(list(dict.fromkeys(map(told, verdict.evidence)))[:_MOST_TRIALS_SHOWN])
    if verdict.doubt:
        reason, remedy = _DOUBTS[verdict.doubt]
        found = f"{found}. {reason}, so no node is named."
        return of_kind(f"suspect_{verdict.doubt}", finding(CHECK, "unknown", subject, _EXPECTED, found, remedy))
    symptoms = [str(trials.symptom(trial)) for trial in verdict.evidence]
    kind = "wrong" if subject == WITHIN and "wrong" in symptoms else max(symptoms, key=symptoms.count)
    remedy = "Keep the node drained. Look for an Xid in `dmesg`, and run verify.yml to check NVLink."
    if subject == ACROSS:
        found = f"{found}. Those nodes pass without this one."
        remedy = "Keep the node drained. Run fabric.yml to check its adapters, its cables and their switch ports."
    return of_kind(kind, finding(CHECK, "fail", subject, _EXPECTED, found, remedy))


def _completed(
    findings: Mapping[str, Finding], departure: Departure | None, team: Team, has_company: bool, has_verdict: bool
) -> list[Finding]:
    """Adds why a test is missing, so that no node is ok without both."""
    if departure:
        kept = [item for item in findings.values() if item["subject"] == WITHIN or has_verdict]
        return [*kept, *_departed(departure, ACROSS if WITHIN in findings else WITHIN, team)]
    if WITHIN not in findings:
        return [finding(CHECK, "unknown", WITHIN, _EXPECTED, "it gave no result", "Run it again.")]
    if ACROSS in findings:
        return list(findings.values())
    found = (
        "it has failed within the node" if has_verdict else "it has not run together with its like nodes, or has none"
    )
    skipped = [*findings.values(), finding(CHECK, "skip", ACROSS, found=found)]
    if has_verdict or not has_company:
        return skipped
    return [*skipped, finding(UNTESTED, "warn", "not tested", "", f"{found}, so its links are untested")]


def _departed(departure: Departure, subject: str, team: Team) -> list[Finding]:
    def item(status: Status, about: str, expected: str, found: str, remedy: str) -> Finding:
        return of_kind(departure["reason"], finding(CHECK, status, about, expected, found, remedy))

    detail = departure["detail"]
    match departure["reason"]:
        case "busy":
            remedy = "Run it again when the node is idle."
            return [
                item("skip", subject, "", detail, remedy),
                finding(UNTESTED, "warn", "not tested", "", detail, remedy),
            ]
        case "stuck":
            found = f"its ranks stopped while {detail}, and cannot be killed"
            return [item("fail", subject, _EXPECTED, found, "Look for an Xid in `dmesg`, and reboot the node.")]
        case "no_library":
            status: Status = "skip" if team.has_another_tool else "unknown"
            return [item(status, subject, "", "libnccl is not installed", "Set nccl_version, and run site.yml.")]
        case "sockets":
            found = "NCCL has fallen back to TCP sockets" + (f": {detail}" if detail else "")
            remedy = (
                "Check that the ports are active, that libibverbs is installed, and NCCL's variables in /etc/nccl.conf."
            )
            return [item("fail", ACROSS, "RDMA on the node's rails", found, remedy)]
        case "unknown_network":
            found = "NCCL's log does not say which network it uses"
            return [item("unknown", ACROSS, "RDMA on the node's rails", found, "See whether /run is full.")]
    # The verdict reports the error or the lost connection.
    return [finding(UNTESTED, "warn", "not tested", "", "the node dropped out of the all-reduces")]


def _figure(trial: Trial, team: Team, statuses: Mapping[str, Status], names: _Names) -> Figure:
    size = len(trial.nodes)
    floors = team.floors(size)
    return Figure(
        test=_TESTS.get(size, "libnccl, several nodes"),
        nodes=names.of(trial),
        ranks=size * team.gpus,
        size_bytes=team.size_mib(size) * 2**20,
        bus_gbytes_per_s=round(trial.bus_gbytes_per_s or 0, 2),
        floor_gbytes_per_s=floors.of_site or floors.of_profile,
        status=statuses.get(WITHIN if size == 1 else ACROSS, "unknown"),
    )
