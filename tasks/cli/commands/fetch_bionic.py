"""`fetch-bionic`: puts the built-in Android sysroots into the download cache."""

import platform
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ...errors import BundlerError
from ...fetch.store import Store
from ...host import log
from ...host.android_sysroots import BUILT_IN_NAME, BUILT_IN_ORIGIN
from ...pipeline import cache_folder
from ...pipeline.project import Project


def add_arguments(parser: ArgumentParser) -> None:
    """It has none."""


def run(options: Namespace) -> int:
    from ...fetch.bionic import fetch_sysroots  # requests is slow to import

    if platform.system() != "Linux":
        raise BundlerError(
            "fetch-bionic needs Linux: Android's linker runs only on a Linux kernel.",
            "Run Android bundles in CI, or on a device or emulator with `litert-bundler smoke`.",
        )
    project = Project(Path.cwd())
    log.result(
        f"The Android sysroots are {BUILT_IN_NAME}. This Bionic was built by the Termux project, "
        f"not by Google, and comes from {BUILT_IN_ORIGIN}.\nEach file is pinned by its sha256. "
        "They run on this machine, and are never packaged."
    )
    fetch_sysroots(Store(project.downloads, project.root, project.scratch))
    if project.downloads.is_relative_to(project.cache):
        cache_folder.hide_from_git(project.cache)
    log.result(f"They are in {project.downloads}. verify, package, bump and smoke now use them.")
    return 0
