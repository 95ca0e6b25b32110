"""What the next boot would do with the driver, from GRUB's menu and modprobe's rules."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.runner import Result
from ansible_collections.gpufleet.cluster.plugins.module_utils._health.driver.next_boot import next_boot
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform import boot_files, grub_menu
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.debian import kernels as debian_kernels
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes import kernels, module_rules
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._core.node import build
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._stack.choice import Stack
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._steps import preflight
from tests.unit.nodes import KERNEL, converged, kernel, planned, with_status

OLD = "6.8.0-45-generic"
POOL = "rpool/ROOT/ubuntu_2cwpns"
#: For each set of rules, the module that it keeps out. tests/real puts the same to modprobe.
RULES = {
    "install nvidia /bin/false": "nvidia",
    "install\tnvidia\t/usr/bin/true # not on this node": "nvidia",
    "install nvidia \\\n  /bin/false": "nvidia",
    "install nvidia* /bin/false": "nvidia",
    "install nvidia logger 'no; never' >&2; exit 1": "nvidia",
    "install nvidia-uvm /bin/false": "nvidia_uvm",
    "blacklist nvidia\nalias nvidia off": "nvidia",
    "# install nvidia /bin/false": None,
    "blacklist nvidia": None,
    "install nvidiafb /bin/false\ninstall nvidia-drm /bin/false\nalias nvidia-modeset off": None,
    "install nvidia modprobe -i nvidia $CMDLINE_OPTS\ninstall nvidia /bin/false": None,
    "install nvidia echo loading && modprobe --ignore-install nvidia": None,
    "alias char-major-195* nvidia": None,
}


def zfs_menu(default="0", arguments=""):
    """As Ubuntu's 10_linux_zfs writes it."""

    def entry(title, release):
        return (
            f"menuentry '{title}' --class ubuntu ${{menuentry_id_option}} 'gnulinux-{POOL}-{release}' {{\n"
            f'\tlinux\t"/BOOT/ubuntu_2cwpns@/vmlinuz-{release}" root=ZFS="{POOL}" ro {arguments} ${{vt_handoff}}\n}}\n'
        )

    return (
        f'set default="{default}"\n{entry("Ubuntu", KERNEL)}'
        f"submenu 'Advanced options' ${{menuentry_id_option}} 'gnulinux-advanced-{POOL}' {{\n"
        f"{entry('* With the new Linux', KERNEL)}{entry('With the old Linux', OLD)}}}\n"
    )


def test_a_quoted_kernel_path_gives_its_release():
    assert grub_menu.default_entry(zfs_menu(), "")[0] == KERNEL
    assert grub_menu.default_entry(zfs_menu().replace('"', "'"), "")[0] == KERNEL


@pytest.mark.parametrize("default", ["${saved_entry}", "$saved_entry"])
def test_a_kernel_on_zfs_is_chosen_by_its_ids(default):
    entry = grub_menu.entry_of(zfs_menu(), OLD)
    assert entry == f"gnulinux-advanced-{POOL}>gnulinux-{POOL}-{OLD}"
    assert grub_menu.default_entry(zfs_menu(default), f"saved_entry={entry}")[0] == OLD


@given(st.from_regex(r"[0-9][\w.+~-]{0,20}", fullmatch=True), st.sampled_from(["", "'", '"']))
def test_any_release_is_read_back_however_it_is_quoted(release, quote):
    config = f"menuentry x --id=one {{\n  linux {quote}($root)/vmlinuz-{release}{quote} ro\n}}\n"
    assert (grub_menu.default_entry(config, "")[0], grub_menu.entry_of(config, release)) == (release, "one")


@pytest.fixture
def boots(tmp_path, monkeypatch):
    """A converged node, read with these files in its folders of modprobe's rules."""

    def read(files, arguments="", modprobe_says=""):
        for path, text in files.items():
            (tmp_path / path).parent.mkdir(exist_ok=True)
            (tmp_path / path).write_text(f"{text}\n")
        menu = {"/boot/grub/grub.cfg": zfs_menu(arguments=arguments)}
        monkeypatch.setattr(debian_kernels, "peek", lambda path: menu.get(path, ""))
        monkeypatch.setattr(boot_files, "exists", lambda _boot, _named: True)
        monkeypatch.setattr(kernels, "nvidia_module", lambda _release: converged().loaded_driver)
        monkeypatch.setattr(module_rules, "FOLDERS", [str(tmp_path / "etc"), str(tmp_path / "lib")])
        monkeypatch.setattr(module_rules, "run", lambda argv, _timeout_s: Result(tuple(argv), 0, modprobe_says, ""))
        return converged(kernels={KERNEL: kernels.describe(KERNEL)})

    return read


def status(node):
    return next_boot(node, [KERNEL])["status"]


@pytest.mark.parametrize(("rules", "module"), RULES.items())
def test_a_rule_that_keeps_a_module_out_fails_the_next_boot(boots, tmp_path, rules, module):
    item = next_boot(boots({"etc/site.conf": rules}), [KERNEL])
    assert (item["status"], "next_run" in item) == ("fail" if module else "pass", False)
    assert (str(tmp_path / "etc/site.conf") in item["remedy"]) == bool(module)


def test_only_the_files_that_modprobe_reads_count(boots):
    rule = "install nvidia /bin/false"
    assert status(boots({"lib/a.conf": rule, "etc/a.conf": "", "etc/b.conf.bak": rule})) == "pass"
    assert status(boots({"lib/c.conf": rule})) == "fail"


def test_a_rule_that_modprobe_passes_over_does_not_count(boots):
    steps = f"insmod /lib/modules/{KERNEL}/updates/dkms/nvidia.ko.zst \n"
    assert status(boots({"etc/site.conf": "install nvidia /bin/false"}, modprobe_says=steps)) == "pass"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [("module_blacklist=nouveau,nvidia", "fail"), ("module_blacklist=nvidiafb modprobe.blacklist=nvidia", "pass")],
)
def test_the_kernels_own_list_counts(boots, arguments, expected):
    assert status(boots({}, arguments)) == expected


def test_such_a_rule_is_refused_before_anything_is_installed(boots):
    node = boots({"etc/site.conf": "install nvidia /bin/false"})
    plan, offers = planned(node), {"installed_bytes": {}, "download_bytes": 0, "findings": []}
    found = preflight.findings(node, build(Stack, plan["stack"]), plan, offers)
    assert "driver.next_boot" in [item["check"] for item in with_status(found, "fail")]


def test_a_module_of_another_release_is_put_right_by_a_run():
    item = next_boot(replace(converged(), kernels=kernel(module="570.211.01")), [KERNEL])
    assert (item["status"], item["next_run"]) == ("fail", "site")


@given(
    st.lists(st.sampled_from(["install ", "alias ", "nvidia ", "[", "'", ";", "\\\n", "\n", " "]) | st.text(max_size=2))
)
def test_no_rule_crashes_the_reading(tmp_path_factory, words):
    folder = tmp_path_factory.getbasetemp() / "rules"
    folder.mkdir(exist_ok=True)
    (folder / "a.conf").write_text("".join(words))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module_rules, "FOLDERS", [str(folder)])
        patch.setattr(module_rules, "run", lambda argv, _timeout_s: Result(tuple(argv), 1, "", ""))
        found = module_rules.block(KERNEL, [])
    assert found is None or found.rule.startswith(("install ", "alias "))
