"""`init` and `init VERSION`, against a folder of wheels that stands in for pip's index."""

import json

import pytest
from elfkit import build, checking_cpu
from litert_bundler.ci.installation import public_commit
from litert_bundler.host import files
from litert_bundler.pins import load_pins
from workspace import digest, zip_of

LINUX = "linux-x86_64"


@pytest.fixture
def index(project, tmp_path):
    """Publishes a release that has a wheel for linux-x86_64 alone."""
    folder = tmp_path / "index"
    folder.mkdir()
    project.env = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(folder)}

    def publish(version, members):
        info, tag = f"litert_lm_api-{version}.dist-info", "py3-none-manylinux_2_27_x86_64"
        members[f"{info}/METADATA"] = (
            f"Metadata-Version: 2.1\nName: litert-lm-api\nVersion: {version}\n"
        )
        members[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nTag: {tag}\n"
        wheel = folder / f"litert_lm_api-{version}-{tag}.whl"
        wheel.write_bytes(zip_of(members))
        return wheel

    return publish


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (None, b"/dist/\n"),
        (b"# caf\xe9\nbuild", b"# caf\xe9\nbuild\n/dist/\n"),
        (b"build\r\n", b"build\r\n/dist/\r\n"),
        (b"dist/\n", b"dist/\n"),
    ],
)
def test_dist_is_appended_to_gitignore(project, before, after):
    ignore = project.root / ".gitignore"
    if before:
        ignore.write_bytes(before)
    project.run("init")
    assert ignore.read_bytes() == after
    assert project.pins.read_bytes() == (files.DATA / "pins.yaml").read_bytes()


@pytest.mark.parametrize(("internal_names", "kept"), [(6, []), (6000, [("litert_lm_*",)])])
@pytest.mark.slow
def test_the_pins_are_fitted_to_the_release(project, index, tmp_path, internal_names, kept):
    loader = build(tmp_path / "libvulkan.so.1", target=LINUX)
    code = "void litert_lm_engine_create(void) {}" + checking_cpu("avx2")
    code += "".join(f"char internal_{number};" for number in range(internal_names))
    library = build(tmp_path / "liblitert-lm.so", code, LINUX, needs=[loader])
    wheel = index("0.5.0", {"litert_lm/liblitert-lm.so": library})
    assert "Left out android-arm64, android-x86_64" in project.run("init", "v0.5").stderr
    pins = load_pins(project.pins)
    assert (pins.version, list(pins.targets)) == ("0.5.0", [LINUX])
    entry = pins.targets[LINUX]
    assert (entry.sources[0].sha256, entry.sources[0].size) == (digest(wheel), wheel.stat().st_size)
    assert entry.target.system_libraries == ("libvulkan.so.1",)
    assert entry.target.cpu_features == ("avx2",)
    assert [edits.keep_exports for edits in entry.edits] == kept
    wheel.unlink()
    project.run("fetch")  # from the cache


@pytest.mark.parametrize(
    ("version", "message"),
    [
        ("9.9", "The newest releases are 0.5.0."),
        ("latest", "'latest' is not a version"),
        ("0.5.0", "has no library litert_lm/liblitert-lm.so"),
    ],
)
def test_a_release_that_is_refused_leaves_nothing(project, index, version, message):
    index("0.5.0", {"litert_lm/other.txt": b""})
    assert message in project.run("init", "--ci", version, ok=False).stderr
    assert list(project.root.iterdir()) == []


def test_a_file_that_cannot_be_written_takes_the_others_back(project):
    (project.root / ".github").mkdir()
    (project.root / ".github" / "workflows").write_text("mine")
    project.run("init", "--ci", ok=False)
    assert files.names_under(project.root) == [".github/workflows"]


def test_a_project_with_pins_gets_only_the_workflows(project):
    project.write({"android-arm64": project.sound_pair() | {"smoke": ["gpu"]}})
    theirs = project.root / ".github" / "workflows" / "release.yml"
    files.write(theirs, b"mine")
    pins = project.pins.read_bytes()
    assert "bump VERSION" in project.run("init", "--ci", "0.18.0", ok=False).stderr
    assert "GitHub's runners cannot run" in project.run("init", "--ci").stderr
    assert files.names_under(theirs.parent) == [
        "bump.yml",
        "litert-release.yml",
        "release.yml",
        "verify.yml",
    ]
    assert (project.pins.read_bytes(), theirs.read_text()) == (pins, "mine")
    assert not (project.root / ".gitignore").exists()
    written = {path: path.stat().st_mtime_ns for path in project.root.glob(".github/**/*")}
    project.run("init", "--ci")
    assert {path: path.stat().st_mtime_ns for path in project.root.glob(".github/**/*")} == written


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://github.com/a/b.git", "git+https://github.com/a/b.git@abc"),
        ("https://user:secret@github.com/a/b.git", None),
        ("ssh://git@github.com/a/b.git", None),
        ("https://git.example.org/a/b.git", None),
        ("file:///clone", None),
    ],
)
def test_only_a_public_commit_is_named(url, expected):
    origin = {"vcs": "git", "commit_id": "abc", "requested_revision": "main"}
    assert public_commit(json.dumps({"url": url, "vcs_info": origin})) == expected
    assert public_commit(json.dumps({"url": url, "dir_info": {}})) is None
