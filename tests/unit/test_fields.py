from dataclasses import dataclass

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.fields import between, by_name


@dataclass
class Settings:
    percent: int = between(1, 100, 95)
    name: str | None = "plain"


def test_an_option_that_is_not_set_leaves_a_ranged_field_at_its_default():
    assert Settings(**by_name(Settings, {"percent": None, "name": None, "other": 1})) == Settings(95, None)
    assert Settings(**by_name(Settings, {"percent": 80})) == Settings(80, "plain")
