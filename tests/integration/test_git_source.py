"""The `git` source, through the whole program, on a repository that the real git-lfs wrote."""

import shutil
import subprocess

import pytest
import yaml
from elfkit import ANDROID, SAMPLER, SAMPLER_CODE, build, program, runtime
from workspace import digest

SAMPLER_PATH = f"prebuilt/android_arm64/{SAMPLER}"
RUNTIME_PATH = "prebuilt/android_arm64/libLiteRtLm.so"


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    command = ["git", *identity, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def release(upstream, version, extra=""):
    build(upstream / SAMPLER_PATH, SAMPLER_CODE + extra, ANDROID)
    git(upstream, "add", ".gitattributes", "NOTICE", SAMPLER_PATH, RUNTIME_PATH, "prebuilt/*.dylib")
    git(upstream, "commit", "-m", version)
    git(upstream, "tag", f"v{version}")
    return git(upstream, "rev-parse", "HEAD").strip()


@pytest.fixture
def upstream(tmp_path):
    program("git-lfs")
    folder = tmp_path / "up stream"
    (folder / "prebuilt" / "macos_arm64").mkdir(parents=True)
    git(folder, "init")
    git(folder, "lfs", "install", "--local")
    git(folder, "lfs", "track", "*.so", "*.dylib")
    runtime(folder / "prebuilt" / "android_arm64", ANDROID)
    (folder / "prebuilt" / "macos_arm64" / "libOther.dylib").write_bytes(b"not needed")
    (folder / "NOTICE").write_text("Upstream's notice\n")
    release(folder, "1.0.0")
    return folder


def pin(project, upstream, address, **sampler):
    source = {"git": str(address), "commit": "{commit}"}
    sources = [
        {**source, "files": {RUNTIME_PATH: "*", "NOTICE": "*"}},
        {**source, "files": {SAMPLER_PATH: "*"}, **sampler},
    ]
    commit = git(upstream, "rev-parse", "v1.0.0").strip()
    top = {"repository": str(address), "commit": commit}
    project.write({ANDROID: {"sources": sources}}, upstream=top)
    return commit


def origin_of(project, name):
    return next(each["source"] for each in project.manifest()["files"] if each["name"] == name)


def test_files_come_from_a_bare_repository_and_then_from_the_cache(project, upstream, tmp_path):
    bare = tmp_path / "a bare.git"
    git(tmp_path, "init", "--bare", bare)
    git(upstream, "remote", "add", "origin", bare.as_uri())
    git(upstream, "push", "origin", "HEAD", "--tags")
    commit = pin(project, upstream, bare.as_uri())
    project.run()
    assert origin_of(project, SAMPLER) == {
        "git": "file:///.../a%20bare.git",
        "commit": commit,
        "version": "1.0.0",
        "member": SAMPLER_PATH,
        "member_sha256": digest(upstream / SAMPLER_PATH),
    }
    assert (project.unpack() / "licenses" / "NOTICE").read_text() == "Upstream's notice\n"
    cached = {path.name for path in (project.root / "cache" / "downloads").glob("?" * 64)}
    assert cached == {digest(upstream / SAMPLER_PATH), digest(upstream / RUNTIME_PATH)}

    published = project.published()
    assert project.steps("fetch") == []
    (project.root / "cache" / "downloads" / digest(upstream / SAMPLER_PATH)).write_bytes(b"bad")
    project.run("fetch")
    shutil.rmtree(bare)
    project.run("clean")
    project.run()
    assert project.published() == published


def test_a_bump_moves_the_commit_and_the_files_follow(project, upstream):
    pin(project, upstream, "../up stream")
    commit = release(upstream, "1.1.0", "int added(void) { return 1; }")
    project.run("bump")
    assert yaml.safe_load(project.pins.read_text())["upstream"]["commit"] == commit
    origin = origin_of(project, SAMPLER)
    assert (origin["commit"], origin["version"]) == (commit, "1.1.0")
    assert origin["member_sha256"] == digest(upstream / SAMPLER_PATH)


def test_a_bump_fills_in_a_missing_commit(project, upstream):
    commit = pin(project, upstream, upstream)
    pins = yaml.safe_load(project.pins.read_text())
    del pins["upstream"]["commit"]
    project.pins.write_text(yaml.safe_dump(pins))
    project.run("bump", "1.0.0")
    assert origin_of(project, SAMPLER)["commit"] == commit


def test_a_source_of_another_version_is_noticed(project, upstream):
    older = release(upstream, "0.9.0", "int added(void) { return 1; }")
    pin(project, upstream, upstream, commit=older, version="0.9.0")
    project.run("verify", ok=None)
    assert "mixed-versions" in project.rules()
