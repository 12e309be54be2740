"""Builds the library for the wheel, and tags the wheel with the platform that it runs on."""

import os
import platform
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import (  # type: ignore[import-not-found]
    BuildHookInterface,
)


def platform_tag() -> str:
    """The bundle needs only a C library as new as this machine's."""
    libc, version = platform.libc_ver()
    if libc == "glibc":
        major, minor = version.split(".")[:2]
        return f"manylinux_{major}_{minor}_{platform.machine()}"
    if macos := platform.mac_ver()[0]:
        return f"macosx_{macos.split('.')[0]}_0_{platform.machine()}"
    return sysconfig.get_platform().replace("-", "_").replace(".", "_")


class BundleHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise RuntimeError("sqlite-lance cannot be installed as editable; leave out -e")
        make = ["make", f"-j{os.cpu_count() or 1}", "WERROR=", "bundle"]
        if subprocess.run(make, cwd=self.root).returncode:
            raise RuntimeError("the library did not build; 'make deps' installs what it needs")
        root = Path(self.root)
        carried = {root / "build" / "bundle": "sqlite_lance", root / "sql": "sqlite_lance/sql"}
        # The dashboard takes its queries and remedies from the manual.
        for page in (root / "docs").glob("*.md"):
            carried[page] = f"sqlite_lance/dashboard/docs/{page.name}"
        build_data["force_include"] |= {str(source): target for source, target in carried.items()}
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{platform_tag()}"
