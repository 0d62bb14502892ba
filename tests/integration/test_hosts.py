"""Macs, Windows and other hosts, as far as a Linux machine can pretend to be one."""

import os
import platform
import subprocess
import sys

import pytest
from elfkit import ANDROID, BUILT_IN_CODE, HOST, LINUX, program, runtime
from engine import find_environment
from litert_bundler.examine.audit import audit
from litert_bundler.host.toolchain import programs
from litert_bundler.patch import patch_folder
from litert_bundler.pins import load_pins
from litert_bundler.targets import TARGETS
from ndk import fake_ndk
from workspace import COMMAND, zip_of


def test_what_macos_leaves_beside_files_changes_nothing(project):
    library = runtime(project.root / "built", code=BUILT_IN_CODE)
    litter = ["top/.DS_Store", f"top/._{library.name}", f"__MACOSX/top/{library.name}"]
    members = {f"top/{library.name}": library} | dict.fromkeys(litter, "junk")
    (project.root / "a.zip").write_bytes(zip_of(members))
    (project.root / "notes").mkdir()
    (project.root / "notes" / "a.txt").write_text("a")
    command = {"run": ["sh", "-c", 'cp -r notes/. "$LITERT_BUNDLER_OUT"'], "inputs": ["notes"]}
    entry = {"sources": [project.source(project.root / "a.zip", files={"*": "*"})], "build": ["n"]}
    project.write({ANDROID: entry}, builds={"n": {"command": command, "output": "*"}}).run()
    before = project.published()
    for name in (".DS_Store", "._a.txt"):
        (project.root / "notes" / name).write_text("junk")
    assert project.steps() == []
    project.run("-a")
    assert project.published() == before


def test_homebrews_readelf_is_found_off_path(tmp_path, monkeypatch):
    readelf = tmp_path / "opt" / "binutils" / "bin" / "readelf"
    readelf.parent.mkdir(parents=True)
    readelf.symlink_to(program("readelf"))
    monkeypatch.setenv("HOMEBREW_PREFIX", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    assert programs.require_readelf(None) == readelf


def test_fetch_bionic_needs_linux(project, monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    monkeypatch.setattr("litert_bundler.fetch.bionic.BUILT_IN", {})  # so that nothing is fetched
    assert "needs Linux" in project.run("fetch-bionic", ok=False).stderr


def test_windows_is_told_of_wsl():
    code = "import sys; sys.platform = 'win32'; import litert_bundler.cli"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert (done.returncode, len(done.stderr.splitlines()), "WSL" in done.stderr) == (1, 1, True)


def test_an_ndk_for_another_cpu_lends_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("ANDROID_NDK_HOME", str(fake_ndk(tmp_path).root))
    for machine, is_lent in (("x86_64", True), ("aarch64", False)):
        host = os.uname_result(["Linux", "host", "6", "1", machine])
        monkeypatch.setattr(os, "uname", lambda host=host: host)
        assert bool(programs.optional_ndk()) == is_lent


@pytest.mark.skipif(HOST != LINUX, reason="needs qemu for arm64")
def test_qemu_takes_nothing_from_a_multiarch_host(project):
    """In a private mount namespace, the host gets a damaged libc for arm64."""
    program("qemu-aarch64")
    find_environment(TARGETS["linux-arm64"])
    library = runtime(project.root / "b", "linux-arm64", BUILT_IN_CODE)
    multiarch = project.root / "layer" / "aarch64-linux-gnu"
    multiarch.mkdir(parents=True)
    (multiarch / "libc.so.6").write_text("damaged")
    mount = 'mount -t overlay none -o lowerdir=layer:/usr/lib /usr/lib && exec "$@"'
    command = [program("unshare"), "-rm", "sh", "-c", mount, "sh", *COMMAND]
    said = project.run("audit", "--load", "--json", library, command=command).stdout
    assert '"outcome": "passed"' in said


def test_a_read_only_folder_of_a_build_is_removed(project):
    script = 'cd "$LITERT_BUNDLER_OUT" && mkdir d && touch d/a.h && chmod a-w d'
    builds = {"h": {"command": {"run": ["sh", "-c", script]}, "output": "d/a.h"}}
    project.write({ANDROID: project.sound_pair() | {"build": ["h"]}}, builds=builds)
    as_user = [program("setpriv"), "--bounding-set=-dac_override"] if os.getuid() == 0 else []
    for step in ("rebuild", "rebuild", "clean"):
        project.run(step, command=[*as_user, *COMMAND])
    assert not list(project.root.glob("cache/work/command/*.d"))


def test_the_python_functions_take_paths_as_text(project):
    project.write({ANDROID: project.faulty_pair()})
    folder = str(project.root / "vendor" / ANDROID)
    assert load_pins(str(project.pins)).version == "1.0.0"
    assert not audit([folder]).ok
    assert patch_folder(folder, TARGETS[ANDROID])
    assert audit(folder).ok
