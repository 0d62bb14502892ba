"""Programs that were written against an earlier release. Never edit one to make a test pass."""

import sys

from elfkit import ANDROID, SAMPLER
from workspace import CHECKOUT

DOIT_CFG = """
[COMMAND]
run = litert_bundler.doit_commands:Run
list = litert_bundler.doit_commands:List
info = litert_bundler.doit_commands:Info
clean = litert_bundler.doit_commands:Clean
forget = litert_bundler.doit_commands:Forget
ignore = litert_bundler.doit_commands:Ignore
reset-dep = litert_bundler.doit_commands:ResetDep
help = litert_bundler.doit_commands:Help
"""

PROGRAM = """
from pathlib import Path

from litert_bundler import cli
from litert_bundler.errors import BundlerError
from litert_bundler.examine.audit import audit
from litert_bundler.findings import Finding, Report, Skipped, Summary
from litert_bundler.gpu import Decision, Device, SoftwareGpuError, choose_backend
from litert_bundler.patch import patch_folder
from litert_bundler.pins import Packaging, Pins, Source, TargetPins, load_pins
from litert_bundler.targets import TARGETS

pins = load_pins(Path("pins.yaml"))
entry = pins.targets["android-arm64"]
source = entry.sources[0]
assert (type(pins), type(entry), type(source)) == (Pins, TargetPins, Source)
assert isinstance(pins.package, Packaging)
print(pins.version, entry.archive, entry.target.floor, source.kind, source.name)
print(source.locations[0], pins.package.checksums)

folder = Path("vendor/android-arm64")
report = audit([folder], target=TARGETS["android-arm64"], load=False)
kinds = type(report), type(report.findings[0]), type(report.skipped[0]), type(report.bundles[0])
assert kinds == (Report, Finding, Skipped, Summary)
print(report.ok, [(f.rule, f.severity, f.file) for f in report.findings])
assert {"schema", "ok", "findings", "skipped", "waived", "bundles"} <= report.as_json().keys()
print(patch_folder(folder, TARGETS["android-arm64"]), audit([folder]).ok)

decision = choose_backend("cpu")
assert isinstance(decision, Decision) and issubclass(SoftwareGpuError, BundlerError)
print(decision.backend, decision.refused, Device("x", "cpu").type)
try:
    load_pins(Path("absent.yaml"))
except BundlerError as error:
    assert "absent.yaml" in error.problem and error.remedy
print(cli.main(["explain", "no-such-rule"]))
"""


def test_the_first_releases_public_functions(project):
    project.write({ANDROID: project.faulty_pair()})
    assert project.run("-c", PROGRAM, command=[sys.executable]).stdout.splitlines() == [
        f"1.0.0 litert-lm-1.0.0-{ANDROID}.tar.gz (24,) path libLiteRtLm.so",
        f"vendor/{ANDROID}/libLiteRtLm.so SHA256SUMS",
        f"False [('unresolved-symbol', 'error', '{SAMPLER}')]",
        f"{{'{SAMPLER}': ['added DT_NEEDED libLiteRtLm.so']}} True",
        "cpu False cpu",
        "1",
    ]


def test_a_copy_of_the_released_doit_cfg(project):
    (project.root / "doit.cfg").write_text(DOIT_CFG)
    (project.root / "dodo.py").write_text((CHECKOUT / "dodo.py").read_text())
    project.write({ANDROID: project.faulty_pair()})
    doit = [sys.executable, "-m", "doit"]
    assert "done" in project.run("-q", "fetch", command=doit).stdout
    assert "dumpdb" in project.run("--help", command=doit).stdout  # this loads every plug-in
