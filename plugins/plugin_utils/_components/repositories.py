"""The vendors' repositories and their keys. The other components say which are needed."""

from __future__ import annotations

from .model import STACK, Component, Step

COMPONENT = Component(
    "repositories",
    roles=("repositories",),
    steps=(Step("repositories"),),
    needs=STACK,
    is_for_gpu_nodes=True,
    is_for_clients=True,
)
