"""CPU features, from pins.yaml to every output that shows them."""

import json
import re

import pytest
from elfkit import BUILT_IN_CODE, checking_cpu, runtime
from litert_bundler.findings import Report

TARGET = "android-x86_64"


@pytest.fixture
def pin(project):
    def write(*features, **keys):
        library = runtime(project.root / "vendor", TARGET, BUILT_IN_CODE + checking_cpu(*features))
        return project.write({TARGET: {"sources": [project.source(library)], **keys}})

    return write


def test_the_features_are_shown_everywhere(pin):
    project = pin("sse2")
    project.run()
    assert "CPU: baseline\n" in project.run("show").stdout
    old = project.unpack(TARGET)

    features = ["aes", "avx", "pclmul", "sse2"]
    pin(*features).run()
    assert project.report(TARGET)["bundles"][0]["cpu_features"] == features
    assert project.manifest(TARGET)["floors"]["cpu_features"] == features
    archive = next(project.dist.glob("*.tar.gz"))
    assert re.search(r" aes, avx +OpenCl", project.run("audit", archive).stdout)
    shown = project.run("show", archive).stdout
    assert "CPU features aes, avx, pclmul, sse2\n" in shown
    assert "CPU: aes, avx\n" in shown
    assert project.changes("diff", old, archive)["CPU"] == ["baseline -> aes, avx"]


def test_a_lower_limit_fails_a_bundle_that_had_passed(pin):
    pin("avx", "pclmul", cpu_features=["avx", "aes"]).run()
    project = pin("avx", "pclmul", cpu_features=[])
    assert "It needs a CPU with avx, pclmul, beyond" in project.run(ok=False).stdout
    assert project.rules(TARGET) == ["cpu-features"]


@pytest.mark.parametrize(
    ("name", "words"), [("sse42", "Did you mean 'sse4.2'?"), ("dotprod", "Valid here: adx, aes")]
)
def test_a_name_that_this_cpu_does_not_have_is_refused(pin, name, words):
    assert words in pin("avx", cpu_features=[name]).run(ok=False).stderr


def test_a_manifest_is_held_to_its_features_and_may_have_none(pin):
    project = pin("avx")
    project.run()
    folder, manifest = project.unpack(TARGET), project.manifest(TARGET)
    manifest["floors"]["cpu_features"] = []
    (folder / "manifest.json").write_text(json.dumps(manifest))
    assert "error cpu-features" in project.run("audit", folder, ok=False).stdout
    del manifest["floors"]["cpu_features"]
    (folder / "manifest.json").write_text(json.dumps(manifest))
    project.run("audit", folder)

    report = project.report(TARGET)
    del report["bundles"][0]["cpu_features"]
    assert Report.from_json(report).bundles[0].cpu_features == []
