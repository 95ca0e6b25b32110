"""The NVIDIA driver with its services, and the block on nouveau."""

from __future__ import annotations

from ...module_utils._boot.modprobe import render_options
from .._catalog import names
from .._core import values
from .._stack import driver_sets, extra_packages
from .._stack.set_parts import named
from .model import STACK, Component, Context, Gate, Part, Step

_WITH_THE_DRIVER = ("container.cdi", "host.holds", "rdma.gpudirect")


def plan(context: Context) -> Part:
    stack, settings, node = context.stack, context.settings, context.node
    wanted = {
        "nvidia-persistenced.service": settings["nvidia_driver_persistenced"],
        "nvidia-fabricmanager.service": stack.nvswitch,
        # IMEX cannot start before the site has listed the nodes of its NVLink domain.
        "nvidia-imex.service": stack.imex and node.has_imex_domain,
    }
    arguments = {
        "modules": ["nvidia", "nvidia_uvm", *(names.NVLSM_MODULES if stack.nvswitch == "infiniband" else ())],
        "services": [name for name, needed in wanted.items() if needed],
    }
    return Part(arguments, named(driver_sets.build(stack, settings, node)))


COMPONENT = Component(
    "nvidia_driver",
    roles=("nouveau", "nvidia_driver"),
    converters={
        "nvidia_driver_version": values.driver_version,
        "nvidia_driver_module_options": values.accepted_by(render_options, values.module_options),
        "nvidia_driver_fabric_manager": values.automatic_or_boolean,
        "nvidia_driver_imex": values.automatic_or_boolean,
        "nvidia_driver_fabric_manager_version": values.version,
        "nvidia_driver_imex_version": values.version,
        "nvidia_driver_nvlsm_version": values.version,
        "nvidia_driver_extra_packages": extra_packages.read,
    },
    modules={
        "nouveau_block": "nouveau",
        "driver_options": "nvidia_driver",
        "driver_build": "nvidia_driver",
        "driver_activation": "nvidia_driver",
    },
    plan=plan,
    steps=(
        Step("nouveau"),
        Step("nvidia_driver_options"),
        Step("nvidia_driver_removal", gates=Gate.FORWARD),
        Step("nvidia_driver_packages", cures=_WITH_THE_DRIVER, gates=Gate.FORWARD),
        Step("nvidia_driver_nvlsm_packages", cures=("host.holds",), gates=Gate.FORWARD),
        Step("nvidia_driver_runfile", cures=_WITH_THE_DRIVER, gates=Gate.FORWARD),
        Step("nvidia_driver_build", cures=_WITH_THE_DRIVER, gates=Gate.FORWARD),
        Step("nvidia_driver_activation", cures=("rdma.gpudirect",), gates=Gate.BOTH),
    ),
    needs=STACK,
    is_for_gpu_nodes=True,
)
