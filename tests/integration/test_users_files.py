"""Nothing of the user's is overwritten, removed or hidden, in dist/ or in cache/."""

import resource
import shutil
import sys

import pytest
from elfkit import ANDROID, build, needs_linux, program, run
from workspace import CHECKOUT

OTHER = "android-x86_64"
ARCHIVE = f"litert-lm-1.0.0-{ANDROID}.tar.gz"


@pytest.fixture
def built(project):
    project.targets = {name: project.sound_pair(name) for name in (ANDROID, OTHER)}
    project.write(project.targets).run()
    return project


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("mine")
    return lambda: all((folder / name).read_text() == "mine" for name in names)


def test_a_name_that_the_pins_take_later(built):
    all_kept = write(built.dist, "sums.txt", "litert-lm-1.0.0.cdx.json")
    built.write(built.targets, package={"checksums": "sums.txt", "sbom": True})
    assert "is in the way" in built.run(ok=False).stderr
    built.run("clean")
    assert (all_kept(), len(built.published())) == (True, 2)


def test_a_dist_that_another_tool_has_made_again(built):
    shutil.rmtree(built.dist)
    all_kept = write(built.dist, "manifest.json", "SHA256SUMS", ARCHIVE)
    assert "is in the way" in built.run(ok=False).stderr
    built.run("clean")
    assert all_kept()


@pytest.mark.parametrize(("name", "arguments"), [("SHA256SUMS", []), (ARCHIVE, ["clean"])])
def test_an_edit_to_a_file_of_ours_is_kept_as_a_copy(built, name, arguments):
    write(built.dist, name)
    assert f"dist/{name} was changed after it was published" in built.run(*arguments).stderr
    assert [path.read_text() for path in built.root.glob(f"cache/edited-in-dist/*{name}")] == [
        "mine"
    ]


def test_a_failed_aar_leaves_the_archives_with_their_checksums(built):
    shutil.rmtree(built.dist)
    built.write(built.targets, package={"aar": True})
    size = max(path.stat().st_size for path in built.root.glob("cache/work/*/archive/*.gz"))

    def no_room_for_the_aar():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2 * size + 20_000,) * 2)

    assert "File too large" in built.run(ok=False, preexec_fn=no_room_for_the_aar).stderr
    listed = [line.split()[1] for line in (built.dist / "SHA256SUMS").read_text().splitlines()]
    assert listed == sorted(path.name for path in built.dist.glob("litert-*"))
    assert ARCHIVE in listed


def test_the_users_other_files_in_cache_stay_and_git_sees_only_those(project):
    all_kept = write(project.root, "cache/store.py")
    git = [program("git"), "-C", project.root]
    run(*git, "init")
    entry = project.sound_pair() | {"build": ["preflight"]}
    project.write({ANDROID: entry}, package={"aar": True}).run()
    assert run(*git, "ls-files", "--others", "--exclude-standard", "cache") == "cache/store.py\n"
    project.run("clean")
    assert all_kept()
    assert not (project.root / "cache" / "work").exists()


@pytest.mark.parametrize("folder", ["work", "reports"])
def test_a_folder_of_the_users_with_a_name_that_we_use(project, folder):
    all_kept = write(project.root, f"cache/{folder}/notes.txt")
    project.write({ANDROID: project.sound_pair()})
    for arguments in ([], ["clean"]):
        assert f"cache/{folder} is in the way" in project.run(*arguments, ok=False).stderr
    assert all_kept()


def test_a_cache_from_before_the_mark_is_taken_over(project):
    project.write({ANDROID: project.sound_pair()}).run()
    (project.root / "cache" / "work" / ".litert-bundler").unlink()
    assert project.steps() == []


def test_paths_are_those_of_the_folder_where_they_were_typed(project, tmp_path):
    shutil.copy(CHECKOUT / "dodo.py", tmp_path)
    build(tmp_path / "dist" / "libgood.so")
    build(project.dist / "libbad.so", page=4096)
    doit = [sys.executable, "-m", "doit", "-f", "../dodo.py"]
    assert "libbad.so" in project.run("audit", "dist", command=doit, ok=False).stdout


@needs_linux
@pytest.mark.parametrize("threads", [0, 1])
def test_running_out_of_threads_is_a_message_and_costs_no_archive(built, threads):
    script = f"""
import sys, threading
from litert_bundler import cli
start, allowed = threading.Thread.start, iter(range({threads}))
def limited(thread):
    if next(allowed, None) is None:
        threading.stack_size(1 << 46)  # more than any machine can map
    start(thread)
threading.Thread.start = limited
sys.exit(cli.main(["-a"]))
"""
    before = built.published()
    said = built.run("-c", script, command=[sys.executable], ok=False).stderr
    assert ("cannot start another thread" in said, built.published()) == (True, before)


def test_running_out_of_memory_is_a_message(built):
    script = (
        "import sys; from litert_bundler import cli; from litert_bundler.package import archive;"
    )
    script += "archive.licence_texts = lambda *_: bytes(1 << 60); sys.exit(cli.main(['-a']))"
    before = built.published()
    said = built.run("-c", script, command=[sys.executable], ok=False).stderr
    assert ("ran out of memory" in said, built.published()) == (True, before)


def test_a_yaml_error_names_the_line_at_fault(project):
    start = 'version: 1\nrevision: "a\xa0b"\ntargets:\n'
    for text, words in (
        ("  a: [b\n  c: d\n\n", "pins.yaml:4: while parsing a flow"),
        ("  a: 1\n  b:\xa02\n  c: 'd\xa0'\n", "pins.yaml:5: a no-break"),
    ):
        project.pins.write_text(start + text)
        assert words in project.run(ok=False).stderr


def test_merge_refuses_a_folder_that_is_not_there(project):
    project.write({ANDROID: project.sound_pair()}).run()
    assert "absent is not a folder" in project.run("merge", "dist", "absent", ok=False).stderr


def test_a_part_of_the_cache_may_be_removed_or_restored(built):
    work = built.root / "cache" / "work"
    shutil.rmtree(work)
    (work / "zig").mkdir(parents=True)
    built.run()
    assert (built.root / "cache" / "reports" / f"{ANDROID}.json").exists()
