"""What Bazel's build events say that it made, and where."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit


@dataclass(frozen=True)
class BuildEvents:
    outputs: list[Path]  # the labels' default outputs
    execution_root: Path
    bazel_version: str

    @property
    def external_repositories(self) -> list[Path]:
        """The directories of the dependencies that Bazel fetched."""
        output_base = self.execution_root.parent.parent
        return list(output_base.glob("external/*"))

    def repository_in_use(self, name: str) -> Path | None:
        """Bazel links only those of this build into its root. The others may be out of date."""
        for path in sorted(self.execution_root.glob("external/*")):
            if re.split(r"[~+]", path.name.rstrip("~+"))[-1] == name:  # as Bzlmod decorates it
                return path
        return None

    @property
    def bazel_bin(self) -> Path | None:
        """bazel-out/CONFIGURATION/bin of the first label that generates a file."""
        out = self.execution_root / "bazel-out"
        for path in self.outputs:
            if path.is_relative_to(out):
                return out / path.relative_to(out).parts[0] / "bin"
        return None


def read_events(path: Path) -> BuildEvents:
    """Read the file of --build_event_json_file, which has one event per line."""
    file_sets: dict[str, Any] = {}
    default_sets: list[str] = []
    root, version = Path(), "unknown"
    with path.open(encoding="utf-8", errors="replace") as lines:
        for line in lines:
            event = json.loads(line)
            version = event.get("started", {}).get("buildToolVersion", version)
            root = Path(event.get("workspaceInfo", {}).get("localExecRoot", root))
            if "namedSetOfFiles" in event:
                file_sets[event["id"]["namedSet"]["id"]] = event["namedSetOfFiles"]
            for group in event.get("completed", {}).get("outputGroup", ()):
                if group.get("name") == "default":
                    default_sets += _set_ids(group)
    return BuildEvents(_files_of(default_sets, file_sets, root), root, version)


def _set_ids(holder: dict[str, Any]) -> list[str]:
    """The file sets that an output group, or another file set, includes."""
    return [reference["id"] for reference in holder.get("fileSets", ())]


def _files_of(set_ids: list[str], file_sets: dict[str, Any], root: Path) -> list[Path]:
    """The files of these sets and of all the sets that they include, each file once."""
    paths = []
    pending, seen = list(set_ids), set()
    while pending:
        set_id = pending.pop(0)
        if set_id in seen:
            continue
        seen.add(set_id)
        pending += _set_ids(file_sets[set_id])
        for file in file_sets[set_id].get("files", ()):
            paths.append(_path_of(file, root))
    return list(dict.fromkeys(paths))


def _path_of(file: dict[str, Any], root: Path) -> Path:
    """A source file has no prefix, and only its URI tells which repository it is in."""
    if "pathPrefix" not in file and file.get("uri", "").startswith("file://"):
        return Path(unquote(urlsplit(file["uri"]).path))
    return root.joinpath(*file.get("pathPrefix", ()), file["name"])
