import pytest
from elfkit import ANDROID, BUILT_IN_CODE, build, program, run, runtime
from litert_bundler.errors import BundlerError
from litert_bundler.pins import load_pins
from litert_bundler.pins.document import Document
from litert_bundler.pins.edit import Editor
from server import status
from workspace import digest, zip_of

OTHER = "android-x86_64"
PINS = """\
# The wrapper's own.
version: 'v{version}'   # the tag
upstream: {{repository: upstream, commit: "{commit}"}}
targets:
  arm64-v8a:
    sources:
      - url: {url}/{{commit}}/arm64.zip
        size: {arm64_size}
        files: {{"*.so": "*"}}
        sha256: sha256:{arm64} # checked
  android-x86_64:
    sources: [{{url: "{url}/{{version}}/x64.zip", sha256: {x64}, files: {{"*.so": "*"}}}}]
"""


@pytest.fixture
def upstream(project, server):
    """A git repository with tags, and a server with each release's files. The pins start at 1.0."""
    git = [
        program("git"),
        "-C",
        project.root / "upstream",
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@example.org",
    ]
    (project.root / "upstream").mkdir()
    run(*git, "init")

    def release(version, code="", extra=("libextra.so",), targets=(ANDROID, OTHER), **options):
        run(*git, "commit", "--allow-empty", "-m", version)
        run(*git, "tag", "--force", "--annotate", "-m", version, f"v{version}")
        values = {
            "url": server.url,
            "version": version,
            "commit": run(*git, "rev-parse", "HEAD").strip(),
            "x64": "",
        }
        for target in targets:
            folder = project.root.parent / version / target
            libraries = [
                runtime(folder, target, BUILT_IN_CODE + code, **options),
                *(build(folder / n, target=target) for n in extra),
            ]
            archive = zip_of({path.name: path for path in libraries})
            key, location = ("arm64", values["commit"]) if target == ANDROID else ("x64", version)
            server.routes[f"/{location}/{key}.zip"] = archive
            values |= {key: digest(archive), f"{key}_size": len(archive)}
        return PINS.format(**values)

    project.pins.write_text(release("1.0", "void litert_lm_old(void) {}"))
    project.state = lambda: (project.pins.read_bytes(), project.published())
    return release


KEPT = "void litert_lm_old(void) {} void litert_lm_new(void) {}"


@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_only_the_values_change(project, upstream, encoding, line_end):
    project.pins.write_text(project.pins.read_text(), encoding, newline=line_end)
    project.run()
    expected, before = upstream("1.1", KEPT), project.state()
    for arguments in (["--dry-run", "1.1"], ["v1.1", "--dry-run"]):
        assert "Added functions (1)\n  litert_lm_new\n" in project.run("bump", *arguments).stdout
        assert project.state() == before
    project.run("bump", "1.1", "--markdown", "pr.md")
    assert project.pins.read_bytes() == expected.replace("\n", line_end).encode(encoding)
    assert sorted(project.published())[1:3] == [
        f"litert-lm-1.1-{target}.tar.gz" for target in (ANDROID, OTHER)
    ]
    assert "## LiteRT-LM 1.0 to 1.1\n" in (project.root / "pr.md").read_text()
    assert "```\nlitert_lm_new\n```" in (project.root / "pr.md").read_text()
    assert project.steps() == []


def test_with_no_version_it_takes_the_newest_whole_release(project, upstream):
    before = project.state()
    assert "Nothing was changed" in project.run("bump").stdout
    assert project.state() == before
    upstream("1.9", KEPT)
    expected = upstream("1.10", KEPT)
    upstream("1.11", KEPT, targets=[ANDROID])
    upstream("2.0-rc1", KEPT)
    said = project.run("bump").stdout
    assert project.pins.read_text() == expected
    assert "skipped 1.11: 1.11 has no http" in said
    assert "1.10 to 2.0-rc1: checked" in project.run("bump", "--pre", "--dry-run").stdout


def test_a_failure_leaves_everything_as_it_was(project, upstream, server):
    project.run()
    before = project.state()
    upstream("1.1", KEPT, page=4096)
    assert "page-alignment" in project.run("bump", "1.1", ok=False).stdout
    assert "no tag v7" in project.run("bump", "7", ok=False).stderr
    upstream("1.2", KEPT)
    for answer, words in ((status(403), "HTTP 403"), (b"<html>", "a web page")):
        server.routes["/1.2/x64.zip"] = answer
        assert words in project.run("bump", ok=False).stderr  # and 1.2 is not quietly passed over
    assert project.state() == before
    project.run()
    assert project.state() == before


def test_changed_bytes_or_a_moved_tag_are_errors(project, upstream, server):
    project.run()
    before, original = project.state(), server.routes["/1.0/x64.zip"]
    server.routes["/1.0/x64.zip"] += b"!"
    assert "is not what is pinned" in project.run("bump", "1.0", ok=False).stderr
    upstream("1.0")
    server.routes["/1.0/x64.zip"] = original
    assert "the tag v1.0 has moved" in project.run("bump", "1.0", ok=False).stderr
    assert project.state() == before


@pytest.mark.parametrize(
    ("release", "file", "words"),
    [
        ({"code": KEPT, "extra": ()}, "libextra.so", "not in the new one"),
        ({}, "libLiteRtLm.so", "litert_lm_old"),
    ],
)
def test_what_disappears_is_an_error_until_it_is_waived(project, upstream, release, file, words):
    upstream("1.1", **release)
    said = project.run("bump", "1.1", ok=False).stdout
    assert f"error dropped-file  {ANDROID}  {file}" in said
    assert words in said
    waiver = f"    waive: [{{rule: dropped-file, file: {file}, reason: unused}}]\n"
    project.pins.write_text(
        project.pins.read_text().replace("    sources:", waiver + "    sources:")
    )
    assert "waived dropped-file" in project.run("bump", "1.1").stdout
    project.run("verify")
    upstream("1.2", **release)
    assert "stale-waiver" in project.run("bump", "1.2", ok=False).stdout


def test_a_new_source_gets_its_digest(project, upstream):
    library = build(project.root / "libmine.so")
    entry = "      - path: libmine.so # mine\n"
    project.pins.write_text(
        project.pins.read_text().replace("  android-x86_64", entry + "  android-x86_64")
    )
    before = project.pins.read_text()
    assert "digest filled in: libmine.so" in project.run("bump", "1.0").stdout
    filled = f"        sha256: {digest(library)}\n        size: {library.stat().st_size}\n"
    assert project.pins.read_text() == before.replace(entry, entry + filled)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("a: 1\nfiles:\n  x: y\n", "a: 1\nsha256: NEW\nfiles:\n  x: y\n"),
        ("a: 1", "a: 1\nsha256: NEW"),
        ("{a: 1, files: {x: y}}", "{a: 1, sha256: NEW, files: {x: y}}"),
        ("url:\n- x\n- y\n", "sha256: NEW\nurl:\n- x\n- y\n"),
        ("sha256:\na: 1\n", "sha256: NEW\na: 1\n"),
        ('sha256: ""  # later\n', 'sha256: "NEW"  # later\n'),
        ("sha256: ~\n", "sha256: NEW\n"),
        ("sha256: &old !!str old\n", "sha256: &old !!str NEW\n"),
        ("# é 😀\r\nsha256: >-\r\n  old\r\n", "# é 😀\r\nsha256: >-\r\n  NEW\r\n"),
    ],
)
def test_the_editor_keeps_each_way_of_writing(before, after):
    document = Document("pins.yaml", before)
    editor = Editor(document)
    editor.set(document.root(), "sha256", "NEW")
    assert editor.result().text == after


def test_a_shared_value_cannot_go_two_ways():
    document = Document("pins.yaml", "- {sha256: &both old}\n- {sha256: *both}\n")
    editor, (first, second) = Editor(document), document.root().items()
    editor.set(first, "sha256", "one")
    with pytest.raises(BundlerError, match="shared through an anchor"):
        editor.set(second, "sha256", "two")


def test_an_outage_does_not_switch_the_comparison_off(project, upstream, server):
    upstream("1.1")
    server.routes["/1.0/x64.zip"] = status(403)
    assert "HTTP 403" in project.run("bump", "1.1", ok=False).stderr
    server.routes["/1.0/x64.zip"] = status(404)
    said = project.run("bump", "1.1", ok=None).stdout
    assert f"{OTHER}: the old bundle cannot be made" in said
    assert f"warning abi-break  {OTHER}  {OTHER}" in said


def test_it_warns_where_only_the_name_would_move(project):
    project.write({ANDROID: project.sound_pair()})
    assert "WARNING: no source of this target changed" in project.run("bump", "2").stdout


def test_pins_that_are_edited_meanwhile_are_left_alone(project, upstream, server):
    upstream("1.1", KEPT)
    edited = project.pins.read_text() + "# typed during the bump\n"
    answer = status(200, server.routes["/1.1/x64.zip"])

    def edit_and_answer(request):
        project.pins.write_text(edited)
        answer(request)

    server.routes["/1.1/x64.zip"] = edit_and_answer
    assert "edited during the bump" in project.run("bump", "1.1", ok=False).stderr
    assert project.state() == (edited.encode(), {})


def test_two_files_cannot_share_one_digest(project):
    for name, content in (("1.0-a", "x"), ("1.0-b", "x"), ("1.1-a", "x"), ("1.1-b", "y")):
        (project.root / name).write_text(content)
    pins = f"""
version: "1.0"
targets:
  arm64-v8a:
    sources:
      - &first {{path: "{{version}}-a", sha256: {digest(b"x")}}}
      - {{<<: *first, path: "{{version}}-b"}}
"""
    project.pins.write_text(pins)
    assert "shares its digest" in project.run("bump", "1.1", ok=False).stderr
    assert project.pins.read_text() == pins


@pytest.mark.parametrize(("track", "version"), [("1.*", "1.2"), ("<1.2", "1.1"), ("1.0", "1.0")])
def test_track_keeps_a_plain_bump_on_its_release_line(project, upstream, track, version):
    project.pins.write_text(f'track: "{track}"\n' + project.pins.read_text())
    for each in ("1.1", "1.2", "2.0"):
        upstream(each, KEPT)
    assert "skipped 2.0: it is outside `track" in project.run("bump").stdout
    assert load_pins(project.pins).version == version
    project.run("bump", "2.0")


def test_a_track_that_is_no_range_names_its_line(project, upstream):
    project.pins.write_text("track: newest\n" + project.pins.read_text())
    assert "pins.yaml:1" in project.run("bump", ok=False).stderr


@pytest.mark.parametrize(("pinned", "ok"), [("1.2-mine", True), ("5f3a2c1", False)])
def test_a_plain_bump_never_moves_back(project, upstream, pinned, ok):
    upstream("1.1", KEPT)
    upstream("1.2", KEPT)
    project.pins.write_text(upstream(pinned, KEPT).replace(f"'v{pinned}'", pinned))
    project.run("bump", ok=ok)
    assert load_pins(project.pins).version == pinned
