"""plan.md and the printed plan: short for any fleet, and with users' text as text."""

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.findings import pending
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.plan_items import Item
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._change_plan import forms, model, outline
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.printable import one_line
from tests.unit.change_plan.dry_runs import of_rollout, of_site, would

_MARKUP = (
    *("<script>", "&amp;", "[a](b)", "![a](b)", "[a]: b", "<b@c.de>", "*a*", "_a_", " __a__ ", "`a`", "~~a~~", " #"),
    *("\n# a", "\n- a", "\\", "|", "\x1b[2J", "\u202e", "\ud800", "a", "[", "]", "(b)"),
)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(_MARKUP), min_size=1, max_size=4).map("".join))
def test_a_markdown_parser_finds_only_our_structure_and_the_text_as_it_was(text):
    items = [Item(kind, text, text, text, text, text) for kind in model.KINDS]
    plan = of_site({f"n{text}1": {"_reboot_outcome": would(*items)}}, note=text, limit=text, inventory=[text])
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(forms.markdown(plan).encode().decode())
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inline for child in children} == {"text"}
    written = [one_line(line).strip() for part in outline.sections(plan) for line in (part.title, *part.lines)]
    assert ["".join(child.content for child in children) for children in inline] == written
    assert all(line.isprintable() for line in forms.terminal(plan))


def test_every_kind_of_item_is_shown():
    for kind in model.KINDS:
        item = Item(kind, "thing", reason="thing", waits_for="someone")
        assert "thing" in forms.markdown(of_site({"n1": {"_reboot_outcome": would(item)}})), kind


def test_the_plan_of_1000_nodes_that_all_differ_is_short_and_still_has_each_disruptive_kind():
    def variables(number):
        own = [Item("restart", f"unit-{number}"), *(Item("install", f"package-{other}") for other in range(20))]
        waiting = [pending("tuning", f"set value {number}", f"job {number} runs", "")]
        rare = [Item("unmount", "/rare")] if number == 999 else []
        return {"_tuning_host_outcome": would(*own, *rare, findings=waiting), "_reboot_outcome": would(Item("reboot"))}

    hosts = {f"rack{number}-gpu": variables(number) for number in range(1000)}
    plan = of_rollout(hosts, [[host] for host in hosts])
    page = forms.markdown(plan)
    assert (len(page.splitlines()) <= 100, len(forms.terminal(plan)) <= 150, len(page) <= 10_000) == (True,) * 3
    assert "/rare" in page
    assert (len(plan["order"]), sorted(host for group in plan["groups"] for host in group["hosts"])) == (
        1000,
        sorted(hosts),
    )
