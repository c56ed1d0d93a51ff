"""Compiles the bridge when a wheel is built."""

import os
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

LIBRARY = "flashcore/_bridge.abi3.so"
# Before Go 1.27, C threads that enter Go together queue on one lock, which costs PyTorch's threads 15 µs a call.
TOOLCHAIN = "go1.27.3"


class BridgeHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if shutil.which("go") is None:
            raise RuntimeError(
                "building flashcore needs Go (https://go.dev/dl/) and a C compiler; a wheel needs neither"
            )
        self.scratch = tempfile.TemporaryDirectory()
        library = Path(self.root, "python", LIBRARY) if version == "editable" else Path(self.scratch.name, LIBRARY)
        flags = f"{os.environ.get('CGO_CFLAGS', '-O2')} '-I{sysconfig.get_path('include')}'"
        toolchain = "local" if os.environ.get("GOTOOLCHAIN") == "local" else TOOLCHAIN
        subprocess.run(
            ["go", "build", "-buildmode=c-shared", "-tags=python", "-trimpath", "-buildvcs=false", "-ldflags=-s -w"]
            + ["-o", str(library), "./python/bridge"],
            cwd=self.root,
            env=os.environ | {"CGO_ENABLED": "1", "CGO_CFLAGS": flags, "GOWORK": "off", "GOTOOLCHAIN": toolchain},
            check=True,
        )
        library.with_suffix(".h").unlink()
        if version != "editable":
            build_data["force_include"][str(library)] = LIBRARY
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"cp311-abi3-{platform}")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
