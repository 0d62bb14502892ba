"""What can be asked for, for `--help` and `list`."""

from collections.abc import Sequence

from ..findings import render
from ..host import terminal
from ..targets import TARGETS
from ..text import nearest

STAGES = {
    "fetch": "download the pinned sources and unpack their files",
    "rebuild": "compile and link for the target's page size",
    "patch": "repair DT_NEEDED, SONAME and RUNPATH, and trim exports",
    "verify": "bring the bundles up to date, then check the bundles and dist/",
    "package": "verify each bundle, and pack those that pass into dist/ (the default)",
}

# Each has a module of its name in cli/commands/.
COMMANDS = {
    "init": "write a starter pins.yaml and, with --ci, GitHub workflows",
    "schema": "print the JSON Schema of pins.yaml, for editors",
    "audit": "check any libraries, folders, archives, wheels, AARs and APKs",
    "smoke": "generate text with this project's bundles, or others, on this host or a device",
    "fetch-bionic": "download Android's C library and linker, to run Android bundles on this host",
    "show": "print each library's dependencies and minimum OS version, and the GPU samplers",
    "explain": "explain a rule, or a symptom such as slow or SIGILL",
    "diff": "say what changed between two archives, wheels or folders",
    "accept": "save each bundle's files and C API in interface/, as the API baseline",
    "bump": "move the pins to another release, if that release builds and passes",
    "merge": "combine the dist/ folders of per-target CI jobs into this project's dist/",
    "gpu": "list this host's Vulkan devices, and refuse the GPU if all of them are software",
}
DOITS_COMMANDS = ("list", "info", "clean")

_STAGE_DETAILS = {
    "fetch": "Each download is checked against its sha256, and kept in cache/downloads. "
    "A warm cache needs no network.",
    "rebuild": "This step runs the entries under each target's `build`. An entry runs again only "
    "if its sources, flags or tools have changed. Logs are in cache/work.",
    "patch": "The edits are worked out from the symbols, and you can add more under `patch:` in "
    "pins.yaml. The patched bundle is in cache/work/TARGET/bundle.",
    "verify": "The checks run every time, and do not change dist/. Each target's report is in "
    "cache/reports. `explain RULE` says more about a finding.",
    "package": "A bundle that fails is not packaged, and its old archive is removed. The checksum "
    "file and manifest.json are updated to match the archives.",
}
_OPTIONS = [
    ("  -a", "run steps even if they are up to date"),
    ("  -n JOBS", "how many targets to work on at once"),
    ("  -q", "print only the findings and the table"),
    ("  -C DIR", "run in the folder DIR"),
]
_REPORT_OPTIONS = [
    ("  --json", "print the report as JSON, in place of the findings and the table"),
    ("  --strict", "fail if a bundle was not loaded, not run, or has no current API baseline"),
]


def usage(arguments: Sequence[str] = ()) -> str:
    """The help for the first step among `arguments`, or else for the whole program."""
    for argument in arguments:
        stage, _, _ = argument.partition(":")
        if stage in STAGES:
            return _stage_usage(stage)
    steps = [(f"  {stage}[:TARGET]", doc) for stage, doc in STAGES.items()]
    commands = [(f"  {name}", summary) for name, summary in COMMANDS.items()]
    commands.append(
        (f"  {', '.join(DOITS_COMMANDS)}", "doit's built-in commands; clean keeps the downloads")
    )
    rows = [("steps", ""), *steps, ("", ""), ("commands", ""), *commands]
    rows += [("", ""), ("options", ""), *_OPTIONS]
    return (
        "usage: litert-bundler [OPTION...] [STEP[:TARGET]...]\n"
        "       litert-bundler STEP|COMMAND --help\n\n"
        "Builds one verified LiteRT-LM archive per ABI from ./pins.yaml.\n\n"
        + render.table_text(rows)
    )


def _stage_usage(stage: str) -> str:
    options = [*_OPTIONS, *_REPORT_OPTIONS] if stage in ("verify", "package") else _OPTIONS
    summary = STAGES[stage]
    text = f"{summary[0].upper()}{summary[1:]}. {_STAGE_DETAILS[stage]}"
    text += f" Earlier steps run first if they are stale. A TARGET is one of {', '.join(TARGETS)}."
    return (
        f"usage: litert-bundler {stage}[:TARGET]... [OPTION...]\n\n"
        f"{terminal.paragraph(text)}\n\n{render.table_text(options)}"
    )


def suggestion(argument: str, names: Sequence[str], program: str = "litert-bundler") -> str:
    """The next step after an argument that is not one of `names`."""
    close = nearest(argument, names)
    if close and close != argument:
        return f"Did you mean '{close}'?"
    return f"Run `{program} --help` to see the valid arguments."
