"""Users' container images, and the launcher for them."""

from __future__ import annotations

from ...module_utils._containers import reference
from .._core import values
from .model import Component, Context, Part, Step


def plan(context: Context) -> Part:
    settings = context.settings
    images = [{"image": name} for name in settings["user_containers_images"]]
    has_launcher = settings["user_containers_launcher"] is not None or context.node.features.has_launcher
    if not (context.is_gpu_node and (images or has_launcher)):
        return Part()
    return Part({"images": images, "has_launcher": has_launcher}, images=images)


COMPONENT = Component(
    "user_containers",
    roles=("user_containers",),
    converters={"user_containers_images": lambda value: [str(reference.parse(name)) for name in values.words(value)]},
    modules={"container_images": "user_containers"},
    plan=plan,
    steps=(
        Step("user_containers_images"),
        Step("user_containers_launcher"),
    ),
    needs=("container_toolkit",),
    is_for_gpu_nodes=True,
    is_workload=True,
    optional_roles={"user_containers": lambda plan: plan["user_containers"]},
)
