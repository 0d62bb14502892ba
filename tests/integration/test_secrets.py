"""No token and no absolute path gets from the pins into dist/ or the log."""

import pytest
from elfkit import HOST, build, needs_linux, runtime
from workspace import digest

pytestmark = needs_linux


@pytest.mark.parametrize("log", ["", "json"])
def test_nothing_private_is_published(project, server, tmp_path, log):
    private = tmp_path / "SECRET_FOLDER"
    helper = build(private / "libhelper.so", target=HOST, link=["-rpath", f"{private}/lib"])
    (private / "b.sh").write_text('#!/bin/sh\necho "$2"; echo made >"$LITERT_BUNDLER_OUT/made.txt"')
    (private / "b.sh").chmod(0o755)
    (project.root / "shim.c").write_text("int shim;")
    sources = [project.source(runtime(project.root, HOST))]
    sources.append({"path": str(helper), "sha256": digest(helper)})
    server.fallback = b"text"
    for ending in ("SECRET/a.txt", "b.txt#SECRET", "c.txt?name=UTF-8''c.txt&signature=SECRET"):
        sources.append({"url": f"{server.url}/{ending}", "sha256": digest(b"text")})
    command = [str(private / "b.sh"), "--token=SECRET", f"{server.url}/SECRET/x"]
    builds = {
        "text": {"command": {"run": command}, "output": "made.txt"},
        "shim": {"cc": {"sources": ["shim.c"], "flags": ["-DKEY=SECRET"]}, "output": "libShim.so"},
    }
    entry = {"sources": sources, "build": list(builds)}
    project.write({HOST: entry}, builds=builds, package={"sbom": True, "extra": [command[0]]})
    done = project.run(env={"LITERT_BUNDLER_LOG": log})

    assert "SECRET" not in done.stdout + done.stderr
    for path in [*project.dist.glob("*.json"), *project.root.glob("cache/work/command/*.log")]:
        assert "SECRET" not in path.read_text(), path
    for name in ("manifest.json", "NOTICE"):
        assert "SECRET" not in (project.unpack(HOST) / name).read_text(), name
    origins = {file["name"]: file["source"] for file in project.manifest(HOST)["files"]}
    assert origins["a.txt"]["url"] == f"{server.url}/.../a.txt"
    assert origins["libhelper.so"]["path"] == "libhelper.so"
    assert origins["made.txt"]["command"] == ["b.sh"]

    command[1] = "--token=other"
    project.write({HOST: entry}, builds=builds).run()
    [again] = [each for each in project.manifest(HOST)["files"] if each["name"] == "made.txt"]
    assert again["source"]["arguments_sha256"] != origins["made.txt"]["arguments_sha256"]
