"""Each rule against real files, with GNU's readelf and with LLVM's."""

import re
import shlex
import shutil
from dataclasses import replace

import pytest
from elfkit import ANDROID, build, program, run
from litert_bundler.findings.rules import RULES
from litert_bundler.loader.bundle import read_bundle
from litert_bundler.targets import TARGETS
from litert_bundler.verify import Tools, verify_bundle
from rule_cases import CASES


def findings_of(case, folder, bad):
    case.make(folder, bad)
    bundle = read_bundle(folder, replace(TARGETS[case.target], cpu_features=case.cpu_features))
    load = "load-failed" in case.rules
    tools = replace(Tools.find(), readelf=program("readelf"))
    findings = verify_bundle(bundle, tools, load=load).findings
    if shutil.which("llvm-readelf"):
        with_llvm = replace(tools, readelf=program("llvm-readelf"))
        if "strip-damage" not in case.rules:  # The first verdict has stripped it already.
            with_llvm = replace(with_llvm, strip=None)
        assert verify_bundle(bundle, with_llvm, load=load).findings == findings
    return findings


@pytest.mark.parametrize("name", CASES)
def test_the_fault_is_found_and_its_neighbour_passes(tmp_path, name):
    case = CASES[name]
    if not case.target:
        pytest.skip("needs glibc's loader")
    assert findings_of(case, tmp_path / "good" / "bundle", bad=False) == []
    findings = findings_of(case, tmp_path / "bad" / "bundle", bad=True)
    assert {finding.rule for finding in findings} <= case.rules
    assert any(re.search(case.words, each.message) and each.remedy for each in findings), findings


def test_llvm_readelf_took_part(tmp_path):
    """llvm-readelf is run on the file, and the verdict depends on what it prints."""
    llvm_readelf = program("llvm-readelf")
    assert "LLVM" in run(llvm_readelf, "--version")
    library = build(tmp_path / "bundle" / "liba.so")
    bundle = read_bundle(library.parent, TARGETS[ANDROID])
    assert verify_bundle(bundle, Tools(llvm_readelf)).findings == []

    # The same program, but what it reads has other alignments by the time that it is run.
    build(library, page=65536)
    (finding,) = verify_bundle(bundle, Tools(llvm_readelf)).findings
    assert (finding.rule, finding.file) == ("malformed-elf", "liba.so")
    assert finding.message.startswith("readelf")


def test_llvm_readelf_is_used_where_it_is_the_only_readelf(tmp_path, monkeypatch):
    library = build(tmp_path / "bundle" / "liba.so")
    log = tmp_path / "arguments"
    wrapper = tmp_path / "bin" / "llvm-readelf"
    wrapper.parent.mkdir()
    real = shlex.quote(str(program("llvm-readelf")))
    wrapper.write_text(f'#!/bin/sh\necho "$@" >> {shlex.quote(str(log))}\nexec {real} "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", str(wrapper.parent))
    report = verify_bundle(read_bundle(library.parent, TARGETS[ANDROID]), Tools.find())
    assert report.findings == []
    assert str(library) in log.read_text()


def test_every_rule_has_a_case():
    """Those that need pins, dist/, a bump or a model have theirs in tests/integration."""
    covered = set()
    for case in CASES.values():
        covered |= case.rules
    assert RULES.keys() - covered == {
        "generate-failed",
        "header-mismatch",
        "unmet-requirement",
        "check-failed",
        "sampler-fallback",
        "sampler-type",
        "mixed-versions",
        "checksum-mismatch",
        "stale-waiver",
        "dropped-file",
        "abi-break",
        "android-file-name",  # these five are in tests/unit/examine/test_apps.py
        "vendor-undeclared",
        "apk-packing",
        "abi-gap",
        "name-collision",
    }
