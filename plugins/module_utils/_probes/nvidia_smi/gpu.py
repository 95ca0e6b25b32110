"""What nvidia-smi says about each GPU, read from the `<gpu>` elements of `nvidia-smi -q -x` in schemas 9 to 13.

None is "not reported". The RETURN of the module nvidia_smi_info documents each field.
"""

from __future__ import annotations

import re
from typing import TypedDict
from xml.etree.ElementTree import Element

from .model import Nvlink, NvlinkState, Status, Topology
from .values import CORRUPT_INFOROM, LOST, NEEDS_RESET, errors, flag, integer, number, outcome, pci_address, text

_LINK = "pci/pci_gpu_link_info"
#: What the health checks read. Healthy GPUs give errors for other fields, such as the addressing mode.
_VITAL = (
    *("temperature/gpu_temp", "ecc_mode/current_ecc", "ecc_errors/volatile/*", "remapped_rows/*"),
    *("gpu_recovery_action", "gpu_reset_status/*", "clocks_event_reasons/*", "clocks_throttle_reasons/*"),
    *("fan_speed", "temperature/memory_temp", "clocks/sm_clock", "fabric/state", "fabric/health/*"),
    *(f"gpu_power_readings/{name}" for name in ("average_power_draw", "instant_power_draw", "power_draw")),
    "power_readings/power_draw",
    f"{_LINK}/link_widths/current_link_width",
)
_COUNTER = re.compile(r"clocks_event_reasons_counters_(\w+)")
_REASON = re.compile(r"clocks_(?:event|throttle)_reason_(\w+)")


class Process(TypedDict):
    pid: int | None
    name: str | None
    type: str | None
    memory_used_mib: int | None
    gpu_instance_id: int | None
    compute_instance_id: int | None


class MigDevice(TypedDict):
    index: int | None
    gpu_instance_id: int | None
    compute_instance_id: int | None
    multiprocessor_count: int | None
    memory_total_mib: int | None
    memory_used_mib: int | None


class EccErrors(TypedDict):
    correctable: int | None
    uncorrectable: int | None
    sram_correctable: int | None
    sram_uncorrectable: int | None
    dram_correctable: int | None
    dram_uncorrectable: int | None


class RemappedRows(TypedDict):
    correctable: int | None
    uncorrectable: int | None
    pending: bool | None
    failure: bool | None
    exhausted_banks: int | None


class RetiredPages(TypedDict):
    single_bit: int | None
    double_bit: int | None
    pending: bool | None


class Gpu(TypedDict):
    index: int
    uuid: str | None
    name: str | None
    architecture: str | None
    serial: str | None
    minor_number: int | None
    vbios_version: str | None
    gsp_firmware_version: str | None
    lost: bool
    unreadable: list[str]
    read_errors: list[str] | None
    inforom_corrupt: bool | None
    reset_required: bool | None
    recovery_action: str | None
    pci_bus_id: str | None
    pci_address: str | None
    pci_id: str | None
    pci_subsystem_id: str | None
    pcie_generation: int | None
    pcie_generation_max: int | None
    pcie_width: int | None
    pcie_width_max: int | None
    pcie_replay_count: int | None
    pcie_replay_rollover_count: int | None
    cpu_affinity: str | None
    numa_affinity: str | None
    persistence_enabled: bool | None
    compute_mode: str | None
    virtualization_mode: str | None
    addressing_mode: str | None
    c2c_enabled: bool | None
    operation_mode: str | None
    sparse_operation_enabled: bool | None
    dram_encryption_enabled: bool | None
    performance_state: str | None
    utilization_percent: int | None
    memory_total_mib: int | None
    memory_used_mib: int | None
    memory_free_mib: int | None
    bar1_total_mib: int | None
    temperature_c: int | None
    temperature_max_operating_c: int | None
    temperature_slowdown_c: int | None
    temperature_shutdown_c: int | None
    temperature_margin_c: int | None
    memory_temperature_c: int | None
    memory_temperature_max_operating_c: int | None
    power_draw_w: float | None
    power_limit_w: float | None
    power_limit_requested_w: float | None
    power_limit_default_w: float | None
    power_limit_min_w: float | None
    power_limit_max_w: float | None
    module_power_limit_w: float | None
    sm_clock_mhz: int | None
    sm_clock_max_mhz: int | None
    memory_clock_mhz: int | None
    memory_clock_max_mhz: int | None
    application_graphics_clock_mhz: int | None
    application_graphics_clock_default_mhz: int | None
    application_memory_clock_mhz: int | None
    application_memory_clock_default_mhz: int | None
    clock_event_reasons: list[str] | None
    clock_event_durations_s: dict[str, int] | None
    ecc_enabled: bool | None
    ecc_enabled_pending: bool | None
    ecc_errors_volatile: EccErrors
    ecc_errors_aggregate: EccErrors
    ecc_sram_threshold_exceeded: bool | None
    ecc_channel_repair_pending: bool | None
    ecc_tpc_repair_pending: bool | None
    ecc_unrepairable_memory: bool | None
    remapped_rows: RemappedRows
    retired_pages: RetiredPages
    mig_enabled: bool | None
    mig_enabled_pending: bool | None
    mig_devices: list[MigDevice] | None
    fabric_state: str | None
    fabric_status: str | None
    fabric_health: str | None
    fabric_conditions: dict[str, str] | None
    fabric_clique_id: int | None
    fabric_cluster_uuid: str | None
    nvlink_state: NvlinkState | None
    nvlinks: list[Nvlink] | None
    processes: list[Process] | None


class Info(TypedDict):
    status: Status
    message: str | None
    errors: dict[str, str]
    driver_version: str | None
    cuda_version: str | None
    attached_gpus: int | None
    gpus: list[Gpu]
    unreachable_gpus: list[str]
    topology: Topology | None
    nic_names: dict[str, str]


def read_gpu(gpu: Element, index: int) -> Gpu:
    """The fields that the other calls supply are left None."""
    bus_id = text(gpu, "pci/pci_bus_id") or gpu.get("id")
    # A process may call itself anything.
    said = {(field.text or "").strip().strip("[]") for field in gpu.iter() if field.tag != "process_name"}
    failed = errors(gpu, *_VITAL)
    return Gpu(
        index=index,
        uuid=text(gpu, "uuid"),
        name=text(gpu, "product_name"),
        architecture=text(gpu, "product_architecture"),
        serial=text(gpu, "serial"),
        minor_number=integer(gpu, "minor_number"),
        vbios_version=text(gpu, "vbios_version"),
        gsp_firmware_version=text(gpu, "gsp_firmware_version"),
        lost=LOST in said,
        unreadable=list(failed),
        read_errors=sorted(set(failed.values())) or None,
        inforom_corrupt=True if CORRUPT_INFOROM in said else None,
        reset_required=NEEDS_RESET in said or _reset_required(gpu),
        recovery_action=text(gpu, "gpu_recovery_action"),
        pci_bus_id=bus_id,
        pci_address=pci_address(bus_id),
        pci_id=_pci_id(gpu, "pci/pci_device_id"),
        pci_subsystem_id=_pci_id(gpu, "pci/pci_sub_system_id"),
        pcie_generation=integer(gpu, f"{_LINK}/pcie_gen/current_link_gen"),
        pcie_generation_max=integer(gpu, f"{_LINK}/pcie_gen/max_link_gen"),
        pcie_width=integer(gpu, f"{_LINK}/link_widths/current_link_width"),
        pcie_width_max=integer(gpu, f"{_LINK}/link_widths/max_link_width"),
        pcie_replay_count=integer(gpu, "pci/replay_counter"),
        pcie_replay_rollover_count=integer(gpu, "pci/replay_rollover_counter"),
        cpu_affinity=None,
        numa_affinity=None,
        persistence_enabled=flag(gpu, "persistence_mode"),
        compute_mode=text(gpu, "compute_mode"),
        virtualization_mode=text(gpu, "gpu_virtualization_mode/virtualization_mode"),
        addressing_mode=text(gpu, "addressing_mode"),
        c2c_enabled=flag(gpu, "c2c_mode"),
        operation_mode=text(gpu, "gpu_operation_mode/current_gom"),
        sparse_operation_enabled=flag(gpu, "sparse_operation_mode"),
        dram_encryption_enabled=flag(gpu, "dram_encryption_mode/current_dram_encryption"),
        performance_state=text(gpu, "performance_state"),
        utilization_percent=integer(gpu, "utilization/gpu_util"),
        memory_total_mib=integer(gpu, "fb_memory_usage/total"),
        memory_used_mib=integer(gpu, "fb_memory_usage/used"),
        memory_free_mib=integer(gpu, "fb_memory_usage/free"),
        bar1_total_mib=integer(gpu, "bar1_memory_usage/total"),
        temperature_c=integer(gpu, "temperature/gpu_temp"),
        temperature_max_operating_c=integer(gpu, "temperature/gpu_temp_max_gpu_threshold"),
        temperature_slowdown_c=integer(gpu, "temperature/gpu_temp_slow_threshold"),
        temperature_shutdown_c=integer(gpu, "temperature/gpu_temp_max_threshold"),
        temperature_margin_c=integer(gpu, "temperature/gpu_temp_tlimit"),
        memory_temperature_c=integer(gpu, "temperature/memory_temp"),
        memory_temperature_max_operating_c=integer(gpu, "temperature/gpu_temp_max_mem_threshold"),
        power_draw_w=_power(gpu, "average_power_draw", "power_draw", "instant_power_draw"),
        power_limit_w=_power(gpu, "current_power_limit", "enforced_power_limit", "power_limit"),
        power_limit_requested_w=_power(gpu, "requested_power_limit", "power_limit"),
        power_limit_default_w=_power(gpu, "default_power_limit"),
        power_limit_min_w=_power(gpu, "min_power_limit"),
        power_limit_max_w=_power(gpu, "max_power_limit"),
        module_power_limit_w=number(gpu, "module_power_readings//current_power_limit"),
        sm_clock_mhz=integer(gpu, "clocks/sm_clock"),
        sm_clock_max_mhz=integer(gpu, "max_clocks/sm_clock"),
        memory_clock_mhz=integer(gpu, "clocks/mem_clock"),
        memory_clock_max_mhz=integer(gpu, "max_clocks/mem_clock"),
        application_graphics_clock_mhz=integer(gpu, "applications_clocks/graphics_clock"),
        application_graphics_clock_default_mhz=integer(gpu, "default_applications_clocks/graphics_clock"),
        application_memory_clock_mhz=integer(gpu, "applications_clocks/mem_clock"),
        application_memory_clock_default_mhz=integer(gpu, "default_applications_clocks/mem_clock"),
        clock_event_reasons=_clock_event_reasons(gpu),
        clock_event_durations_s=_clock_event_durations_s(gpu),
        ecc_enabled=flag(gpu, "ecc_mode/current_ecc"),
        ecc_enabled_pending=flag(gpu, "ecc_mode/pending_ecc"),
        ecc_errors_volatile=_ecc_errors(gpu, "ecc_errors/volatile"),
        ecc_errors_aggregate=_ecc_errors(gpu, "ecc_errors/aggregate"),
        ecc_sram_threshold_exceeded=flag(gpu, "ecc_errors/aggregate/sram_threshold_exceeded"),
        ecc_channel_repair_pending=flag(gpu, "ecc_errors/channel_repair_pending"),
        ecc_tpc_repair_pending=flag(gpu, "ecc_errors/tpc_repair_pending"),
        ecc_unrepairable_memory=flag(gpu, "ecc_errors/unrepairable_memory"),
        remapped_rows=RemappedRows(
            correctable=integer(gpu, "remapped_rows/remapped_row_corr"),
            uncorrectable=integer(gpu, "remapped_rows/remapped_row_unc"),
            pending=flag(gpu, "remapped_rows/remapped_row_pending"),
            failure=flag(gpu, "remapped_rows/remapped_row_failure"),
            exhausted_banks=integer(gpu, "remapped_rows/row_remapper_histogram/row_remapper_histogram_none"),
        ),
        retired_pages=RetiredPages(
            single_bit=integer(gpu, "retired_pages/multiple_single_bit_retirement/retired_count"),
            double_bit=integer(gpu, "retired_pages/double_bit_retirement/retired_count"),
            pending=flag(gpu, "retired_pages/pending_retirement", "retired_pages/pending_blacklist"),
        ),
        mig_enabled=flag(gpu, "mig_mode/current_mig"),
        mig_enabled_pending=flag(gpu, "mig_mode/pending_mig"),
        mig_devices=_mig_devices(gpu),
        fabric_state=text(gpu, "fabric/state"),
        fabric_status=outcome(gpu, "fabric/status"),
        fabric_health=text(gpu, "fabric/health/summary"),
        fabric_conditions=_fabric_conditions(gpu),
        fabric_clique_id=integer(gpu, "fabric/cliqueId"),
        fabric_cluster_uuid=text(gpu, "fabric/clusterUuid"),
        nvlink_state=None,
        nvlinks=None,
        processes=_processes(gpu),
    )


def _reset_required(gpu: Element) -> bool | None:
    action = text(gpu, "gpu_recovery_action")
    if action is not None:
        return action != "None"
    flags = [flag(gpu, f"gpu_reset_status/{name}") for name in ("reset_required", "drain_and_reset_recommended")]
    return any(flags) or flags[0]


def _pci_id(gpu: Element, path: str) -> str | None:
    match = re.fullmatch(r"([0-9a-f]{4})([0-9a-f]{4})", (text(gpu, path) or "").lower())
    return f"{match[2]}:{match[1]}" if match else None


def _power(gpu: Element, *names: str) -> float | None:
    """From driver 610 on, the limits are one level deeper."""
    return number(gpu, *(f"{group}//{name}" for group in ("gpu_power_readings", "power_readings") for name in names))


def _clock_event_reasons(gpu: Element) -> list[str] | None:
    fields = gpu.findall("clocks_event_reasons/*") or gpu.findall("clocks_throttle_reasons/*")
    states = {_REASON.sub(r"\1", field.tag): flag(field, ".") for field in fields}
    if all(state is None for state in states.values()):
        return None
    return [reason for reason, active in states.items() if active]


def _clock_event_durations_s(gpu: Element) -> dict[str, int] | None:
    counts = ((field.tag, integer(field, ".")) for field in gpu.findall("clocks_event_reasons_counters/*"))
    return {_COUNTER.sub(r"\1", tag): count_us // 10**6 for tag, count_us in counts if count_us is not None} or None


def _fabric_conditions(gpu: Element) -> dict[str, str] | None:
    said = ((field.tag, text(field, ".")) for field in gpu.findall("fabric/health/*"))
    return {tag: words for tag, words in said if words and tag != "summary"} or None


def _total(*counts: int | None) -> int | None:
    reported = [count for count in counts if count is not None]
    return sum(reported) if reported else None


def _ecc_errors(gpu: Element, path: str) -> EccErrors:
    def count(*names: str) -> int | None:
        return integer(gpu, *(f"{path}/{name}" for name in names))

    sram_correctable = count("sram_correctable")
    sram_uncorrectable = count("sram_uncorrectable")
    if sram_uncorrectable is None:
        sram_uncorrectable = _total(count("sram_uncorrectable_parity"), count("sram_uncorrectable_secded"))
    dram_correctable = count("dram_correctable", "single_bit/device_memory")
    dram_uncorrectable = count("dram_uncorrectable", "double_bit/device_memory")
    # Volta and older count by bit and by unit, with totals of their own.
    single_bit, double_bit = count("single_bit/total"), count("double_bit/total")
    return EccErrors(
        correctable=_total(sram_correctable, dram_correctable) if single_bit is None else single_bit,
        uncorrectable=_total(sram_uncorrectable, dram_uncorrectable) if double_bit is None else double_bit,
        sram_correctable=sram_correctable,
        sram_uncorrectable=sram_uncorrectable,
        dram_correctable=dram_correctable,
        dram_uncorrectable=dram_uncorrectable,
    )


def _entries(gpu: Element, path: str, tag: str) -> list[Element] | None:
    """A list's entries. An empty list is blank or reads "None"; any other text says why there is no list."""
    listing = gpu.find(path)
    if listing is None:
        return None
    return listing.findall(tag) or ([] if (listing.text or "").strip() in ("", "None") else None)


def _mig_devices(gpu: Element) -> list[MigDevice] | None:
    devices = _entries(gpu, "mig_devices", "mig_device")
    if devices is None:
        return None
    return [
        MigDevice(
            index=integer(device, "index"),
            gpu_instance_id=integer(device, "gpu_instance_id"),
            compute_instance_id=integer(device, "compute_instance_id"),
            multiprocessor_count=integer(device, "device_attributes/shared/multiprocessor_count"),
            memory_total_mib=integer(device, "fb_memory_usage/total"),
            memory_used_mib=integer(device, "fb_memory_usage/used"),
        )
        for device in devices
    ]


def _processes(gpu: Element) -> list[Process] | None:
    processes = _entries(gpu, "processes", "process_info")
    if processes is None:
        return None
    return [
        Process(
            pid=integer(process, "pid"),
            name=text(process, "process_name"),
            type=text(process, "type"),
            memory_used_mib=integer(process, "used_memory"),
            gpu_instance_id=integer(process, "gpu_instance_id"),
            compute_instance_id=integer(process, "compute_instance_id"),
        )
        for process in processes
    ]
