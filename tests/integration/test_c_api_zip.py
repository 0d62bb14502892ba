"""What upstream's official archive needs of `files`, and examples/c-api-zip on a local server."""

import io
import os
import tarfile

import pytest
from elfkit import ANDROID, BUILT_IN_CODE, LINUX, program, run, runtime
from litert_bundler.fetch.selection import matches
from litert_bundler.pins import load_pins
from workspace import CHECKOUT, tar_of, zip_of

GITHUB = "https://github.com/google-ai-edge/LiteRT-LM"
TEXTS = {
    "include/engine.h": b"int litert_lm_other(void);",
    "licenses/one/LICENSE": b"one",
    "licenses/two/deep/LICENSE": b"two",
}


def publish(project, server, version, c_api):
    folder = project.root / "upstream"
    git = [program("git"), "-C", folder, "-c", "user.name=T", "-c", "user.email=t@example.org"]
    folder.mkdir(exist_ok=True)
    (folder / "version.bzl").write_text(f'VERSION = "{version}"\nC_API_VERSION = "{c_api}"\n')
    for arguments in (["init"], ["add", "."], ["commit", "-m", "x"], ["tag", f"v{version}"]):
        run(*git, *arguments)
    members = dict(TEXTS)
    for target in (ANDROID, LINUX):
        code = BUILT_IN_CODE + f'char version[] = "{version}";'
        library = runtime(project.root / version / target, target, code)
        members[f"lib/{target.replace('-', '_')}/liblitert-lm.so"] = library
    server.routes[f"/releases/download/v{version}/litert_lm_c_api-{c_api}.zip"] = zip_of(members)


def test_a_bump_follows_the_zip_to_its_next_name(project, server):
    example = (CHECKOUT / "examples" / "c-api-zip" / "pins.yaml").read_text()
    example = example.replace(f"repository: {GITHUB}", "repository: upstream")
    project.pins.write_text(example.replace(GITHUB, server.url))
    assert "github.com" not in project.pins.read_text()
    publish(project, server, "0.20.1", "1.1.0")
    project.run("bump", "0.20.1")
    publish(project, server, "0.21.0", "1.2")
    project.run("bump")
    pins = load_pins(project.pins)
    assert (pins.version, pins.derived[0].key, pins.derived[0].value) == ("0.21.0", "value", "1.2")
    assert {name: (project.unpack() / name).read_bytes() for name in TEXTS} == TEXTS


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("c/*.h", ["a.h"]),
        ("*.h", ["top.h"]),
        ("c/*/*.h", ["b.h"]),
        ("**/*.h", ["a.h", "b.h", "c.h", "top.h"]),
        ("c/**/c.h", ["c.h"]),
        ("c/in/**", ["b.h", "c.h"]),
        ("c/", ["a.h", "in/b.h", "in/deep/c.h"]),
        ("c", []),
    ],
)
def test_what_a_key_of_files_matches(pattern, names):
    members = [f"src/{name}" for name in ("top.h", "c/a.h", "c/in/b.h", "c/in/deep/c.h")]
    assert sorted(matches(members, pattern, "src/").values()) == names


def test_placeholders_are_filled_in_names_and_destinations(project):
    entry = project.sound_pair()
    (project.root / "a.tgz").write_bytes(tar_of([("a.txt", b"a")]))
    entry["sources"] += [
        project.source(project.root / "a.tgz", name="a-{version}.tgz"),
        project.source(project.root / "a.tgz", files={"a.txt": "doc/{release}/"}),
    ]
    project.write({ANDROID: entry}, revision=2).run()
    assert {"a-1.0.0.tgz", "doc/1.0.0-2/a.txt"} < {f["name"] for f in project.manifest()["files"]}


def test_a_program_keeps_its_execute_bit(project):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, mode in (("unpacked", 0o700), ("text", 0o666)):
            member = tarfile.TarInfo(name)
            member.mode = mode
            tar.addfile(member)
    (project.root / "a.tar").write_bytes(archive.getvalue())
    (project.root / "downloaded").write_text("#!/bin/sh\n")
    entry = project.sound_pair() | {"build": ["it"]}
    entry["sources"].append(project.source(project.root / "a.tar", files={"*": "bin/"}))
    entry["sources"].append(project.source(project.root / "downloaded", name="bin/downloaded"))
    script = 'cd "$LITERT_BUNDLER_OUT"; mkdir bin; touch bin/built; chmod "$MODE" bin/built'
    builds = {"it": {"command": {"run": ["sh", "-c", script]}, "output": "bin/built"}}
    project.write({ANDROID: entry}, builds=builds)
    for mode, built in (("644", set()), ("755", {"built"})):
        project.run(env={"MODE": mode})
        found = {path.name for path in project.unpack().glob("bin/*") if os.access(path, os.X_OK)}
        assert found == {"unpacked", "downloaded", *built}
