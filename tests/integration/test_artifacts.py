import io
import json
import random
import re
import shutil
import tarfile
import zipfile
import zlib
from xml.etree import ElementTree

import pytest
import yaml
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from elfkit import ANDROID, LINUX, SAMPLER, build, program, run
from litert_bundler.manifests import index
from workspace import CHECKOUT, Workspace, digest

OTHER = "android-x86_64"
NAMESPACE = "{http://schemas.android.com/apk/res/android}"


def test_an_archive_is_one_gzip_member_with_no_time_in_it(project):
    (project.root / "data").write_bytes(random.Random(0).randbytes(3 << 20))
    entry = project.sound_pair()
    entry["sources"].append(project.source(project.root / "data"))
    project.write({ANDROID: entry}).run()
    content = next(project.dist.glob("*.tar.gz")).read_bytes()
    reader = zlib.decompressobj(31)
    assert len(reader.decompress(content)) > 3 << 20
    assert (reader.eof, reader.unused_data, content[3:8]) == (True, b"", bytes(5))


@pytest.fixture
def release(project):
    project.targets = {name: project.sound_pair(name) for name in (ANDROID, OTHER, LINUX)}
    project.targets[OTHER]["min_api"] = 26
    return project.write(project.targets, package={"aar": True, "sbom": True})


def test_the_aar_and_the_sbom(release):
    release.run()
    with zipfile.ZipFile(release.dist / "litert-lm-1.0.0.aar") as aar:
        libraries = [name for name in aar.namelist() if name.startswith("jni/")]
        assert libraries == [
            f"jni/{abi}/{name}"
            for abi in ("arm64-v8a", "x86_64")
            for name in ("libLiteRtLm.so", SAMPLER)
        ]
        assert aar.read(f"jni/x86_64/{SAMPLER}") == (release.unpack(OTHER) / SAMPLER).read_bytes()
        assert zipfile.ZipFile(io.BytesIO(aar.read("classes.jar"))).testzip() is None
        manifest = ElementTree.fromstring(aar.read("AndroidManifest.xml"))
    assert manifest.find("uses-sdk").get(f"{NAMESPACE}minSdkVersion") == "26"
    uses = {
        e.get(f"{NAMESPACE}name"): e.get(f"{NAMESPACE}required")
        for e in manifest.iterfind("application/uses-native-library")
    }
    assert uses == {"libOpenCL.so": "false", "libvndksupport.so": "false"}
    release.run("audit", "dist/litert-lm-1.0.0.aar")

    text = (release.dist / "litert-lm-1.0.0.cdx.json").read_text()
    validator = JsonStrictValidator(SchemaVersion.V1_6)
    assert validator.validate_str(text) is None
    assert validator.validate_str(text.replace('"SHA-256"', '"SHA256"')) is not None
    assert digest(release.unpack(OTHER) / SAMPLER) in text
    assert release.targets[OTHER]["sources"][1]["sha256"] in text
    assert len((release.dist / "SHA256SUMS").read_text().splitlines()) == 5
    assert release.steps() == []

    archives = {
        name: value for name, value in release.published().items() if name.endswith(".tar.gz")
    }
    release.write(release.targets).run()
    assert release.published().keys() == {*archives, "SHA256SUMS", "manifest.json"}
    assert archives.items() < release.published().items()


def test_a_job_for_each_target_merges_into_what_one_machine_gives(release, tmp_path):
    jobs = {
        name: Workspace(shutil.copytree(release.root, tmp_path / name))
        for name in (*release.targets, "merge")
    }
    final = jobs.pop("merge")
    release.run()
    for name, job in jobs.items():
        job.run(f"package:{name}")
    folders = [job.dist for job in jobs.values()]
    assert f"lists {LINUX}" in final.run("merge", *folders[:2], ok=False).stderr
    final.run("merge", *folders, env={"PATH": ""})
    assert final.published() == release.published()
    next(folders[0].glob("*.gz")).write_bytes(b"cut")
    assert "differs from" in final.run("merge", *folders, ok=False).stderr
    final.write(release.targets | {ANDROID: release.targets[ANDROID] | {"min_api": 30}})
    assert "other pins" in final.run("merge", release.dist, ok=False).stderr


@pytest.mark.parametrize(
    ("number", "archive", "member", "checksums"),
    [
        (0, "litertlm-linux_x86_64.tar.gz", "manifest.json", "checksums_litertlm.txt"),
        (
            1,
            "litert-lm-native-runtime-linux-x64-v1.0.0.tar.gz",
            "linux/x64/manifest.json",
            "SHA256SUMS",
        ),
    ],
)
def test_the_documented_layouts(project, number, archive, member, checksums):
    examples = re.findall(
        r"```yaml\n(package:\n  archive:.*?)```",
        (CHECKOUT / "docs" / "outputs.md").read_text(),
        re.DOTALL,
    )
    project.write({LINUX: project.sound_pair(LINUX)}).run()
    project.write({LINUX: project.sound_pair(LINUX)}, **yaml.safe_load(examples[number])).run()
    assert project.published().keys() == {archive, checksums, "manifest.json"}
    with tarfile.open(project.dist / archive) as tar:
        assert tar.next().name == member
    project.run("verify")
    project.run("audit", f"dist/{archive}")


def test_under_github_actions_findings_are_annotations_and_text_stays_text(project):
    needed = build(project.root / "libx.so", soname="x%0A\n::error::forged ##[group]")
    build(project.root / "bad" / "::a,b|*c.so", needs=[needed], soname=False)
    project.env = {
        "GITHUB_ACTIONS": "true",
        "GITHUB_STEP_SUMMARY": str(project.root / "summary.md"),
    }
    lines = project.run("audit", "bad/::a,b|*c.so", ok=False).stdout.splitlines()
    commands = [line for line in lines if line.lstrip().startswith("::")]
    assert [command.partition(" in ")[0] for command in commands] == [
        "::error title=missing-dependency",
        "::warning title=soname",
    ]
    assert "%3A%3Aa%2Cb|*c.so (android-arm64)::It needs x%250A" in commands[0]
    assert not [line for line in lines if "##[" in line and line not in commands]
    assert json.loads(project.run("audit", "--json", "bad", ok=False).stdout)["findings"]

    entry = project.sound_pair()
    entry["sources"].pop()
    assert "::warning title=sampler-missing" in project.write({ANDROID: entry}).run().stdout
    summary = (project.root / "summary.md").read_text()
    assert r"| bad/::a,b\|\*c.so | android-arm64 |" in summary
    assert (
        "| target | archive | size | result |\n|---|---|---|---|\n| android-arm64 | dist/"
        in summary
    )


def test_actionlint_passes():
    workflows = sorted((CHECKOUT / ".github" / "workflows").glob("*.yml"))
    assert len(workflows) >= 3
    run(program("actionlint"), *workflows)


def test_two_jobs_that_built_one_target_must_agree(project, tmp_path, monkeypatch):
    project.write({ANDROID: project.sound_pair()}).run()
    other = Workspace(shutil.copytree(project.root, tmp_path / "other"))
    monkeypatch.setattr("litert_bundler.package.compress._LEVEL", 1)  # as another libdeflate might
    other.run("-a")
    assert other.published() != project.published()
    parts = [shutil.move(job.dist, tmp_path / name) for job, name in ((project, "a"), (other, "b"))]
    assert "from another job's" in project.run("merge", *parts, ok=False).stderr
    project.run("merge", parts[1], parts[1])


def test_an_index_cannot_name_a_file_outside_its_folder(project):
    project.write({ANDROID: project.sound_pair()}).run()
    path = project.dist / "manifest.json"
    listed = json.loads(path.read_text())
    for name, is_read in (("other.tar.gz", True), ("../pins.yaml", False)):
        entry = listed["artifacts"][0] | {"name": name}
        path.write_text(json.dumps(listed | {"artifacts": [entry | {"seal": index._seal(entry)}]}))
        assert bool(index.read_index(path)) == is_read
