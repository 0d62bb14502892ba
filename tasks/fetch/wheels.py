"""Gets wheels through pip, so the user's indexes and credentials apply."""

import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ..errors import BundlerError, NotPublishedError
from ..host import files, process
from ..pins import Source
from ..text import last_lines

# Settings that would change what pip prints or what it is asked for. A variable overrides
# pip.conf, so giving it pip's default value cancels the setting in both places.
_NEUTRAL_SETTINGS = {
    "PIP_QUIET": "0",
    "PIP_VERBOSE": "0",
    "PIP_DEBUG": "0",
    "PIP_JSON": "0",
    "PIP_VERSION": "0",  # Container images use this name for the version of pip to install.
    "PIP_NO_COLOR": "1",
    "PIP_PROGRESS_BAR": "off",
    "PIP_REQUIRE_HASHES": "0",  # The store checks the digest.
    "PIP_REQUIRE_VIRTUALENV": "0",
    "PIP_REQUIRE_VENV": "0",
    "PIP_REQUIREMENT": os.devnull,
    "PIP_IMPLEMENTATION": "cp",
    "PIP_ABI": None,
    "PIP_PYTHON": None,
}

# pip carries on without an index that fails, and gives the reason only in its debug log.
_SKIPPED_INDEX = re.compile(
    r"Could not fetch URL (?P<failure>.*) - skipping$"
    r"|Skipping page (?P<unusable>https?://\S+ because the \w+ request got Content-Type: \S+)\. ",
    re.MULTILINE,
)
_NO_SUCH_PAGE = re.compile(r"\S+: (404|410) Client Error")


def download(source: Source, name: str, stream: IO[bytes], scratch: Path) -> None:
    """Write the source's wheel of the package `name` to `stream`."""
    with files.scratch(scratch) as private:
        destination = private / "wheel"
        options = ["--quiet", "--no-deps", "--dest", str(destination)]
        _ask_pip(source, ["download", *options, f"{name}=={source.version}"], private).output()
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
        answer = _ask_pip(source, ["index", "versions", *options, source.locations[0]], private)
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


@dataclass(frozen=True)
class _Answer:
    source: Source
    outcome: process.Completed
    index_failures: list[str]  # An index that does not have the package has not failed.

    def require_every_index(self) -> None:
        if self.index_failures:
            failures = last_lines("\n".join(self.index_failures))
            raise BundlerError(
                f"An index failed when pip asked for {self.source.label}:\n{failures}",
                "Check the network, and the indexes and credentials that `pip config list` shows.",
            )

    def output(self) -> str:
        """Raises NotPublishedError only if every index answered, and none has the wheel."""
        label, stderr = self.source.label, self.outcome.stderr
        if self.outcome.status != 0:
            self.require_every_index()
            if "No matching distribution" in stderr:
                raise NotPublishedError(
                    f"pip finds no wheel {label}:\n{last_lines(stderr, 2)}",
                    "Check `version`, `platform` and `python` in pins.yaml, "
                    "and which index pip uses.",
                )
        return self.outcome.check(
            f"pip, asked for {label},", "Check the network and pip's configuration."
        )


def _ask_pip(source: Source, arguments: list[str], scratch: Path) -> _Answer:
    """Run pip for the source's platform. Its log and temporary files go in `scratch`."""
    log_file = scratch / "pip.log"
    log_file.touch()
    options = [
        "--only-binary=:all:",
        f"--python-version={source.python}",
        f"--log={log_file}",
        "--no-input",
        "--no-cache-dir",
        "--disable-pip-version-check",
    ]
    # The --platform option would add to the user's platforms. The variable replaces them.
    env = {**_NEUTRAL_SETTINGS, "PIP_PLATFORM": source.platform, "TMPDIR": str(scratch)}
    outcome = process.run([sys.executable, "-P", "-m", "pip", *arguments, *options], env=env)
    return _Answer(source, outcome, _index_failures(log_file.read_text("utf-8", "replace")))


def _index_failures(log: str) -> list[str]:
    failures = []
    for skipped in _SKIPPED_INDEX.finditer(log):
        reason = skipped["failure"] or skipped["unusable"]
        if not _NO_SUCH_PAGE.match(reason) and reason not in failures:
            failures.append(reason)
    return failures
