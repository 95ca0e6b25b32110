"""Finds one of NVIDIA's shared libraries, and calls it through a table of signatures.

tests/real/test_nvidia_headers.py compares every such table with NVIDIA's headers.
"""

from __future__ import annotations

import ctypes
import glob
import os
import re
from ctypes import byref, c_int, c_void_p
from typing import Any, Mapping, Sequence

from .._probes import libraries

#: By exported symbol, the type of the result and then those of the arguments.
Signatures = Mapping[str, Sequence[Any]]


class CallError(Exception):
    """A function has returned a status other than success."""

    def __init__(self, function: str, code: int) -> None:
        super().__init__(function, code)
        self.function, self.code = function, code

    def __str__(self) -> str:
        return f"{self.function} returned {self.code}"


class Library:
    """OSError if it cannot be loaded, or lacks a function that is called."""

    def __init__(self, path: str, signatures: Signatures) -> None:
        self._path, self._signatures, self._library = path, signatures, ctypes.CDLL(path)

    def unchecked(self, name: str, *arguments: object) -> Any:
        """What the function returns."""
        try:
            function = getattr(self._library, name)
        except AttributeError as error:
            raise OSError(f"{self._path} has no function {name}") from error
        if function.argtypes is None:
            function.restype, *argument_types = self._signatures[name]
            function.argtypes = argument_types
        return function(*arguments)

    def __call__(self, name: str, *arguments: object) -> None:
        if code := self.unchecked(name, *arguments):
            raise CallError(name, code)

    def handle(self, name: str, *arguments: object) -> int:
        """For a function that returns a pointer through its first argument."""
        made = c_void_p()
        self(name, byref(made), *arguments)
        return made.value or 0

    def number(self, name: str, *arguments: object) -> int:
        """For a function that returns an int through its first argument."""
        value = c_int()
        self(name, byref(value), *arguments)
        return value.value


def find(stem: str, folder: str | None = None) -> str | None:
    """The real path of a library such as libnccl: in `folder` alone, or else the default toolkit's or the linker's.

    The login's LD_LIBRARY_PATH has no say, so that all nodes with the same packages use the same library.
    """
    soname = re.compile(rf"{re.escape(stem)}\.so\.([0-9]+)")
    near = glob.glob(os.path.join(glob.escape(folder or f"{libraries.CUDA_LINK}/lib64"), f"{stem}.so.*"))
    for paths in (near, [] if folder else libraries.linker_cache()):
        named = ((soname.fullmatch(os.path.basename(path)), path) for path in paths)
        found = [(int(match[1]), path) for match, path in named if match and os.path.exists(path)]
        if found:
            return os.path.realpath(max(found, key=lambda item: item[0])[1])
    return None
