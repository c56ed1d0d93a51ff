"""Listing devices, tuning them and waiting for them."""

import json
import os
import sys
from typing import NamedTuple

from . import _native


class DeviceInfo(NamedTuple):
    """A device. `units` counts threads on a CPU and multiprocessors on a GPU; `kernels` is fastest first."""

    name: str
    hardware: str
    driver: str
    units: int
    memory: int
    kernels: tuple[str, ...]


def devices() -> list[DeviceInfo]:
    """List the devices present, the CPU first. Asking an operation for one that is missing says what to install."""
    infos = json.loads(_native.load().call("devices", None))
    return [
        DeviceInfo(name, info["Hardware"], info["Driver"], info["Units"], info["Memory"], tuple(info["Kernels"]))
        for name, info in infos.items()
    ]


def use_tuning_file(path: str | os.PathLike[str] | None) -> None:
    """Make later calls follow the results that `flashcore tune` left in a file, or with None follow none.

    The usual file is $FLASHCORE_TUNING, or else one in the user's cache folder. A file that does not exist yet has
    no results. If one cannot be used, calls take their defaults, and ValueError says why.
    """
    _native.load().call("use_tuning_file", None, "" if path is None else os.fspath(path))


def synchronize() -> None:
    """Wait for every GPU whose arrays flashcore has been given, and raise any error that its kernels met.

    A length or page number that lies on a GPU is checked by the kernel, after the call has returned. One that is
    out of range touches no foreign memory, and raises ValueError here or in a later operation, whichever is first.
    """
    bridge, torch = _native.load(), sys.modules.get("torch")
    for index in json.loads(bridge.call("list_used_gpus", None)):
        if torch is not None and torch.cuda.is_initialized():  # only calls on its tensors return before they end
            torch.cuda.synchronize(index)
        bridge.call("wait_for_gpu", None, index)
