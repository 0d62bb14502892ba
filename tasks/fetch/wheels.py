"""The `wheel` source kind. It asks pip, so the user's index, mirror and credentials apply."""

import re
import shutil
from pathlib import Path
from typing import IO

from ..errors import BundlerError, NotPublishedError
from ..host import files
from ..pins import Source
from . import pip


def download(source: Source, name: str, stream: IO[bytes], scratch: Path) -> None:
    """Write the source's wheel of the package `name` to `stream`."""
    with files.scratch(scratch) as private:
        destination = private / "wheel"
        options = ["--quiet", "--no-deps", "--dest", str(destination)]
        pip.ask(source, ["download", *options, f"{name}=={source.version}"], private).output()
        wheels = list(destination.glob("*.whl"))
        if len(wheels) != 1:
            raise BundlerError(
                f"pip gave {len(wheels)} files for {source.label}.", "Check pip's configuration."
            )
        with wheels[0].open("rb") as wheel:
            shutil.copyfileobj(wheel, stream, files.CHUNK)


def versions(source: Source, *, pre: bool = False) -> list[str]:
    """The releases that have a wheel for the source's platform. `pre` adds pre-releases."""
    options = ["--pre"] if pre else []
    with files.scratch() as private:
        answer = pip.ask(source, ["index", "versions", *options, source.locations[0]], private)
    answer.require_every_index()  # The one that failed may have the newest release.
    try:
        output = answer.output()
    except NotPublishedError:
        return []
    match = re.search(r"^Available versions: (.+)$", output, re.MULTILINE)
    if not match:
        raise BundlerError(
            f"pip listed no versions of {source.locations[0]}.", "Name the version to bump to."
        )
    return match[1].split(", ")
