"""From the nodes' answers to their findings, through the steps that the role's tasks take."""

import json

import pytest

from ansible_collections.gpufleet.cluster.plugins.plugin_utils._fabric import group_rounds
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report import earlier, verdict
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.run_state import RunState
from tests.unit.nodes import bare, planned


class Play:
    """`behave(host, group)` gives what differs from a healthy answer. With `busy` or `down`, it is not the ranks'."""

    def __init__(self, models, behave=lambda _host, _group: {}, has_rails=True, start_s=1, racks="", **typed):
        plan, self.calls, self.rounds = planned(bare(), **typed), [], []
        self.variables = {
            f"n{number}": {
                "_gpufleet_plan": plan,
                "_gpufleet_run": "all_reduce",
                "_nccl_test_libnccl_survey_outcome": {
                    "gpus": [model] * 8 * bool(model),
                    "environment": {"NCCL_IB_HCA": f"=hca{number}"},
                    "has_rails": has_rails,
                    "nvlink_domain": racks[number - 1] if racks else "",
                },
            }
            for number, model in enumerate(models, 1)
        }
        self.runs = {host: RunState(variables) for host, variables in self.variables.items()}
        schedule = group_rounds.advance(None, self.runs, 5, 0)
        while schedule["has_round"]:
            self.rounds.append(schedule["groups"])
            self._register("groups", schedule)
            self._step("lead", schedule, behave)
            self._step("join", schedule, behave)
            self._register("started", group_rounds.started(schedule, self.runs, start_s))
            self._step("collect", schedule, behave)
            schedule = json.loads(json.dumps(group_rounds.advance(schedule, self.runs, 5, 0)))
        self.results = schedule["by_host"]

    def _register(self, step, result):
        for variables in self.variables.values():
            variables[f"_nccl_test_{step}_outcome"] = result

    def _step(self, step, schedule, behave):
        for host, run in self.runs.items():
            answer = {"token": schedule["token"]}
            if step == "collect":
                arguments = group_rounds.to_collect(host, run, 11)
            else:
                arguments = group_rounds.to_start(host, run, step, self.runs.get)
            if arguments:
                group = schedule["groups"][schedule["places"][host]]
                self.calls.append((host, len(group), arguments))
                odd = behave(host, group)
                progress = {"stage": "done", "unique_id": f"of {host}", "network": "IB", "sum_s": 0.016, **odd}
                progress = {key: value for key, value in progress.items() if value is not None}
                answer |= {"busy": odd.get("busy"), "progress": None if "busy" in odd else progress}
                answer = {"unreachable": True} if odd.get("down") == step else answer
            self.variables[host][f"_nccl_test_{step}_outcome"] = answer

    def raised(self):
        found = {
            host: [
                (item["status"], item.get("kind", item["check"]))
                for item in result["findings"]
                if item["status"] not in ("pass", "skip")
            ]
            for host, result in self.results.items()
        }
        return {host: items for host, items in found.items() if items}

    def standings(self):
        return {host: verdict.standing(result["findings"]) for host, result in self.results.items()}


def with_n3(answer, from_size=2):
    return lambda _host, group: answer if "n3" in group and len(group) >= from_size else {}


def test_like_idle_nodes_meet_at_their_first_node_and_teams_share_their_rounds():
    play = Play(["H100", "A100", "H100", "", "A100", "H100", "H100", "T4"])
    assert play.rounds[1:] == [[["n1", "n3"], ["n6", "n7"], ["n2", "n5"]], [["n1", "n3", "n6", "n7"]]]
    [last] = [call for host, size, call in play.calls if (host, size, call["state"]) == ("n6", 4, "started")]
    assert (last["node_rank"], last["unique_id"], last["environment"]) == (2, "of n1", {"NCCL_IB_HCA": "=hca6"})
    assert play.raised() == {"n8": [("warn", "untested")]}
    assert "n4" not in play.results


def test_the_figures_are_bus_bandwidths_by_the_slowest_node():
    result = Play(["H100"] * 4, lambda host, group: {"sum_s": 0.02} if (host, len(group)) == ("n2", 4) else {}).results[
        "n1"
    ]
    bus = [2**30 / seconds * 2 * (ranks - 1) / ranks / 1e9 for seconds, ranks in ((0.016, 8), (0.016, 16), (0.02, 32))]
    assert [result[f"{name}_gbytes_per_s"] for name in ("within", "pair", "team")] == pytest.approx(bus, abs=0.001)
    assert [(item["ranks"], item["nodes"]) for item in result["figures"]] == [(8, "n1"), (16, "n[1,2]"), (32, "n[1-4]")]


@pytest.mark.parametrize("from_size", [1, 2])
@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        ({"sum_s": 0.02}, "slow"),
        ({"wrong_elements": {"0000:1b:00.0": 1}}, "wrong"),
        ({"stage": "summing", "sum_s": None}, "hang"),
        ({"stage": "summing", "sum_s": None, "error": "ncclAllReduce returned 6"}, "error"),
    ],
)
def test_the_guilty_node_fails_and_its_partners_pass(answer, kind, from_size):
    play = Play(["H100"] * 4, with_n3(answer, from_size))
    assert play.raised() == {"n3": [("fail", kind)]}
    assert [(item["ranks"], item["status"]) for item in play.results["n4"]["figures"]] == [
        (8, "pass"),
        (16, "pass"),
        (24, "pass"),
    ]


def test_neither_of_two_suspects_is_ok():
    play = Play(["H100", "", "H100"], with_n3({"stage": "connecting", "sum_s": None}))
    assert play.raised() == {host: [("unknown", "suspect_too_few")] for host in ("n1", "n3")}


@pytest.mark.parametrize(
    ("answer", "raised"),
    [
        ({"network": "Socket"}, ("fail", "sockets")),
        ({"network": None}, ("unknown", "unknown_network")),
        ({"stage": "summing", "is_stuck": True}, ("fail", "stuck")),
        ({"stage": "loading NCCL", "error": "missing", "has_no_library": True}, ("unknown", "no_library")),
        ({"busy": "job 7"}, ("warn", "untested")),
        ({"down": "lead"}, ("warn", "untested")),
        ({"down": "collect"}, ("warn", "untested")),
    ],
)
@pytest.mark.parametrize("from_size", [1, 2])
def test_a_node_that_leaves_is_not_ok_and_takes_no_other_with_it(answer, raised, from_size):
    play = Play(["H100"] * 6, lambda host, group: answer if host == "n3" and len(group) >= from_size else {})
    assert play.raised() == {"n3": [raised]}
    assert play.rounds[-1] == [["n1", "n2", "n4", "n5", "n6"]]


def test_nobody_waits_for_a_node_that_has_not_joined_and_all_others_share_one_deadline():
    play = Play(["H100"] * 4, lambda host, group: {"down": "join"} if host == "n4" and len(group) > 1 else {})
    waits = [(host, call["wait"]) for host, size, call in play.calls if size == 2 and "wait" in call]
    assert waits[:3] == [("n1", 110), ("n2", 110), ("n3", 0)]


@pytest.mark.parametrize(
    "given",
    [{"has_rails": False}, {"nccl_settings": {"NCCL_IB_DISABLE": 1}}, {"nccl_settings": {"NCCL_NET": "Socket"}}],
)
def test_sockets_pass_with_a_smaller_message_without_rails_or_where_the_site_asks_for_them(given):
    play = Play(["H100"] * 2, lambda _host, _group: {"network": "Socket"}, **given)
    assert play.standings() == {"n1": "ok", "n2": "ok"}
    assert [item["size_bytes"] for item in play.results["n1"]["figures"]] == [2**30, 2**26]


def test_the_profiles_figure_warns_and_the_sites_floor_fails():
    def statuses(**typed):
        play = Play(["H100"] * 2, lambda _host, _group: {"sum_s": 0.02}, gpufleet_hardware="dgx_h100", **typed)
        return [item["status"] for item in play.results["n1"]["findings"]]

    assert statuses() == ["warn", "warn"]
    assert statuses(nccl_test_min_bandwidth=0, nccl_test_min_team_bandwidth=500) == ["pass", "fail"]


def test_a_missing_library_is_no_fault_where_another_tool_tests_the_nodes():
    answer = {"stage": "loading NCCL", "error": "missing", "has_no_library": True}
    assert Play(["H100"] * 2, lambda _host, _group: answer, nccl_test_executable="/opt/perf").raised() == {}


def test_a_controller_that_was_too_slow_to_start_all_nodes_blames_none_and_passes_none():
    play = Play(["H100"] * 4, lambda _host, group: {"stage": "connecting"} if len(group) > 1 else {}, start_s=999)
    assert set(play.standings().values()) == {"untested"}


def test_a_named_node_stays_failed_until_it_is_tested_across_nodes_again():
    failed = [
        {**item, "step": "nccl_test_libnccl", "checked": "2026-01-01T00:00:00Z"}
        for item in Play(["H100"] * 4, with_n3({"sum_s": 1})).results["n3"]["findings"]
    ][1:]

    def kept(models):
        play = Play(models)
        return earlier.not_repeated(
            failed, RunState({**play.variables["n3"], "_nccl_test_libnccl_outcome": play.results.get("n3")})
        )

    assert [kept(models) for models in (["", "", ""], ["", "", "H100"], ["H100"] * 3)] == [failed, failed, []]


def test_the_error_of_a_node_whose_peer_has_reached_its_deadline_first_does_not_hide_the_hang():
    def behave(host, group):
        echo = {} if host == "n3" else {"error": "ncclAllReduce returned 6", "is_error_remote": True}
        return {"stage": "summing", **echo} if "n3" in group and len(group) > 1 else {}

    assert Play(["H100"] * 4, behave).raised() == {"n3": [("fail", "hang")]}


def test_the_only_idle_tray_of_a_rack_is_not_slow_for_lacking_nvlink_to_the_others():
    behave = with_n3({"sum_s": 0.05})
    assert Play(["GB200"] * 6, behave, racks="aabaaa").raised() == {}
    assert Play(["GB200"] * 6, behave, racks="aaaaaa").raised() == {"n3": [("fail", "slow")]}


def test_two_guilty_neighbours_are_each_named_for_their_own_fault():
    def behave(_host, group):
        faults = {"n3": {"sum_s": 0.05}, "n4": {"wrong_elements": {"0000:1b:00.0": 1}}} if len(group) > 1 else {}
        return {key: value for host in group for key, value in faults.get(host, {}).items()}

    assert Play(["H100"] * 8, behave).raised() == {"n3": [("fail", "slow")], "n4": [("fail", "wrong")]}


def test_a_node_that_is_only_slow_does_not_explain_a_wrong_sum():
    def behave(_host, group):
        wrong = {"wrong_elements": {"0000:1b:00.0": 1}} if group == ["n3", "n4"] else {}
        return {"sum_s": 0.05, **wrong} if "n3" in group and len(group) > 1 else {}

    raised = Play(["H100"] * 8, behave).raised()
    assert (raised["n3"], raised["n4"][0][0], len(raised)) == ([("fail", "slow")], "unknown", 2)


def test_nodes_that_never_ran_with_the_whole_team_are_not_ok():
    """A further node gets a job in each attempt."""
    play = Play(["H100"] * 8, lambda host, group: {"busy": "job 7"} if host == group[-1] and len(group) > 2 else {})
    assert set(play.standings().values()) == {"untested"}
