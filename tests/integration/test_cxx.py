"""`cc` builds that use the bundle's headers, and C++."""

import json
import shutil
import subprocess

import pytest
from elfkit import ANDROID, BUILT_IN_CODE, HOST, dlopen, dynamic, needs_linux, runtime
from ndk import fake_ndk
from workspace import Workspace, tar_of

SHIM = """
#include <stdexcept>
#include <string>
#include <vector>
extern "C" int from_c(void);
extern "C" int shim(void) {
  std::vector<std::string> words(from_c(), __FILE__);
  words.push_back("35");
  try { throw std::runtime_error(words.back()); }
  catch (const std::exception &error) { return std::stoi(error.what()) + words.size(); }
}
"""


def with_shim(project, target, sources, headers=None, **cc):
    fetched = [project.source(runtime(project.root, target, BUILT_IN_CODE))]
    if headers:
        archive = project.root / "headers.tar.gz"
        archive.write_bytes(tar_of(headers.items()))
        fetched.append(project.source(archive, files={name: name for name in headers}))
    for name, code in sources.items():
        (project.root / name).write_text(code)
    return project.write(
        {target: {"sources": fetched, "build": ["preflight", "shim"]}},
        builds={"shim": {"cc": {"sources": list(sources), **cc}, "output": "libShim.so"}},
    )


@needs_linux
def test_a_build_follows_the_headers_of_the_bundle(project, tmp_path):
    code = '#include <c/engine.h>\n#include "top.h"\n#include "litertlm_preflight.h"\n'
    code += "int shim(void) { return INNER + TOP; }"
    for value in (1, 2):
        inner = b"const char *where = __FILE__;\n#define INNER %d\n" % value
        headers = {"include/c/engine.h": inner, "top.h": b"#define TOP 40\n"}
        with_shim(project, HOST, {"shim.c": code}, headers).run()
        assert dlopen(project.unpack(HOST) / "libShim.so", "shim").stdout == f"4{value}\n"
    assert project.steps() == []

    other = Workspace(tmp_path / "other")
    shutil.copytree(
        project.root, other.root, ignore=shutil.ignore_patterns("cache", "dist"), dirs_exist_ok=True
    )
    other.run("merge", str(project.dist))  # where the headers were never fetched
    other.run()
    assert other.published() == project.published()


@needs_linux
@pytest.mark.slow
def test_cxx_has_a_private_runtime_and_the_same_bytes_in_any_folder(project, tmp_path):
    """The only test that links zig's libc++, which is slow to compile for each target."""
    sources = {"shim.cc": SHIM, "part.c": "int from_c(void) { return 6; }"}
    other = Workspace(tmp_path / "other")
    for each in (project, other):
        with_shim(each, HOST, sources, flags=["-std=c++17", "-std=c11"])
        with each.start() as child:  # On a busy machine, libc++ takes longer than `run` waits.
            _, stderr = child.communicate(timeout=1800)
        assert child.returncode == 0, stderr
    assert project.published() == other.published()
    shim = project.unpack(HOST) / "libShim.so"
    assert dlopen(shim, "shim").stdout == "42\n"
    assert not [name for name in dynamic(shim, "NEEDED") if "++" in name]
    table = subprocess.check_output(["readelf", "-W", "--dyn-syms", shim], text=True)
    defined = [line.split()[-1] for line in table.splitlines()[4:] if " UND " not in line]
    assert sorted(defined) == ["from_c", "shim"]


def test_cxx_for_android_takes_the_ndk_and_its_static_runtime(project, tmp_path):
    sources = {"shim.cpp": 'extern "C" int shim() { return 1; }'}
    assert "set `toolchain: ndk`" in with_shim(project, ANDROID, sources).run(ok=False).stderr
    assert not (project.root / "cache" / "work" / ANDROID / "fetched").exists()

    ndk = fake_ndk(tmp_path / "ndk")
    project.env["ANDROID_NDK_HOME"] = str(ndk.root)
    with_shim(project, ANDROID, sources, toolchain="ndk").run("rebuild")
    link = json.loads((ndk.root / "calls").read_text().splitlines()[-1])
    assert "-static-libstdc++" in link
