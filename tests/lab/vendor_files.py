"""Stand-ins for NVIDIA's runfiles and archives, served by the lab's mirror."""

import hashlib
import io
import tarfile

from . import host, mirror
from .cluster import Lab
from .node import elf


def serve(lab: Lab, name: str, content: bytes) -> dict[str, str]:
    """As an inventory names it."""
    lab.override(f"files/{name}", content)
    return {"url": f"{mirror.URL}/files/{name}", "sha256": hashlib.sha256(content).hexdigest()}


def driver(version: str) -> bytes:
    label = f'label="NVIDIA Accelerated Graphics Driver for Linux-{host.MACHINE} {version}"'
    return f'#! /bin/sh\n{label}\nexec /usr/lib/lab/run runfiles driver {version} "$@"\n'.encode() + bytes(4096)


def toolkit(minor: str) -> bytes:
    return f'#!/bin/sh\nexec /usr/lib/lab/run runfiles toolkit {minor} "$@"\n'.encode() + bytes(4096)


def cudnn(version: str) -> bytes:
    parts = dict(zip(("MAJOR", "MINOR", "PATCHLEVEL"), version.split("."), strict=False))
    files = {
        "include/cudnn_version.h": "".join(f"#define CUDNN_{name} {value}\n" for name, value in parts.items()).encode(),
        f"lib/libcudnn.so.{'.'.join(parts.values())}": elf.library(f"libcudnn.so.{parts['MAJOR']}", version),
    }
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:xz") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(f"cudnn-linux-{host.MACHINE}-{version}_cuda13-archive/{name}")
            entry.size, entry.uid = len(data), 2174
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()
