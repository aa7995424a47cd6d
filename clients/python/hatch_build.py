"""Puts the binary that TASKBELL_BINARY names into the wheel, as the `taskbell` command. See scripts/package."""

import os
import platform
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BundleBinary(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        binary = os.environ.get("TASKBELL_BINARY")
        if not binary:
            raise RuntimeError("the wheel holds the daemon; build it with scripts/package wheel")
        system = "macosx_11_0" if sys.platform == "darwin" else "linux"
        build_data["tag"] = f"py3-none-{system}_{platform.machine()}"
        build_data["pure_python"] = False
        build_data["shared_scripts"] = {binary: "taskbell"}
        licences = Path(self.root, "../..").resolve().glob("LICENSE-*")
        build_data["extra_metadata"] = {str(path): path.name for path in licences}
