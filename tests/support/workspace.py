"""A project folder to run the real command line in."""

import hashlib
import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from pathlib import Path

import pytest
import yaml
from elfkit import ANDROID, SAMPLER, SAMPLER_CODE, build, runtime
from litert_bundler import cli
from litert_bundler.examine.diff import Topic
from litert_bundler.patch import lief_process

CHECKOUT = Path(__file__).parents[2]
REAL_DOWNLOADS = CHECKOUT / os.environ.get("LITERT_BUNDLER_DOWNLOADS", "cache/downloads")
COMMAND = [sys.executable, "-m", "litert_bundler"]
GOOGLE_0_18_1 = {
    "android_23_arm64_v8a": "95826534a48f79a8fbcc6b47838d1a85cbfdebe7f1c7939d98780167a74fb1de",
    "android_23_x86_64": "1c7940aedcad3ea1946016bf4c457cc438bd9ebe508f52705174568ab1cd0338",
    "manylinux_2_27_aarch64": "9c0e02bf7596693d9adbf6bfbb1bf08ae60c61abf9fa22dff19e5afe6af276f2",
    "manylinux_2_27_x86_64": "b2fe9b9a87afe991a7b0d29615b0bfc3d41c7a0ac28e9c54436676482bca2e5b",
}
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 5\n"


def digest(content):
    return hashlib.sha256(
        content.read_bytes() if isinstance(content, Path) else content
    ).hexdigest()


def zip_of(members, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content.read_bytes() if isinstance(content, Path) else content)
    return buffer.getvalue()


def tar_of(members, mode="w:gz"):
    """`members` are pairs of a name and either bytes, or a string for the target of a link."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, content in members:
            info = tarfile.TarInfo(name)
            if isinstance(content, str):
                info.type, info.linkname, content = tarfile.SYMTYPE, content, b""
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.01)
    return value


def processes_in(folder, named=""):
    """The live processes whose working directory or command line is in `folder`."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            paths = os.readlink(entry / "cwd") + os.fsdecode((entry / "cmdline").read_bytes())
            if str(folder) in paths and (entry / "comm").read_text().startswith(named):
                found.append(int(entry.name))
    return found


class Child(subprocess.Popen):
    """Ends with a test that fails, where Popen would wait for it without limit."""

    def __exit__(self, failure, *details):
        if failure:
            self.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.wait(10)
            self.kill()
        super().__exit__(failure, *details)


class Workspace:
    def __init__(self, root):
        self.root, self.dist, self.pins = root, root / "dist", root / "pins.yaml"
        self.env = {}
        root.mkdir(parents=True, exist_ok=True)

    def source(self, path, **more):
        return {"path": os.path.relpath(path, self.root), "sha256": digest(path), **more}

    def sound_pair(self, target=ANDROID, extra=""):
        """The sources of a runtime and a sampler. They need no edit, and so no check by LIEF."""
        library = runtime(self.root / "vendor" / target, target)
        return self._pair(library, target, extra, needs=[library], link=["-rpath", "$ORIGIN"])

    def faulty_pair(self, target=ANDROID, extra=""):
        """The same, but the sampler does not say that it needs the runtime."""
        return self._pair(runtime(self.root / "vendor" / target, target), target, extra)

    def _pair(self, library, target, extra, **options):
        sampler = build(library.with_name(SAMPLER), SAMPLER_CODE + extra, target, **options)
        return {"sources": [self.source(library), self.source(sampler)]}

    def write(self, targets, version="1.0.0", **top):
        self.pins.write_text(
            yaml.safe_dump(
                {"schema": 1, "version": version, "targets": targets, **top}, sort_keys=False
            )
        )
        return self

    def start(self, *arguments, env=None, command=COMMAND, **options):
        environment = {**os.environ, **self.env, **(env or {})}
        pipes = {
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "encoding": "utf-8",
            "errors": "replace",
        }
        return Child([*command, *arguments], cwd=self.root, env=environment, **pipes | options)

    def run(self, *arguments, ok=True, env=None, **options):
        """In this process, which is far quicker, unless a `command` or the like needs a child."""
        if options:
            with self.start(*arguments, env=env, **options) as child:
                stdout, stderr = child.communicate(timeout=400)
            status = child.returncode
        else:
            status, stdout, stderr = self._run_here(arguments, self.env | (env or {}))
        assert "Traceback" not in stdout + stderr, stdout + stderr
        assert ok is None or (status == 0) == ok, stdout + stderr
        return subprocess.CompletedProcess(arguments, status, stdout, stderr)

    def _run_here(self, arguments, env):
        assert not env.keys() & {"PYTHONPATH", "TMPDIR"}, "Python reads these only as it starts"
        lief_process.start()  # It is slow to start, and a run keeps a child that it finds.
        with (
            tempfile.TemporaryFile("w+") as stdout,
            tempfile.TemporaryFile("w+", errors="backslashreplace") as stderr,
            redirect_stdout(stdout),
            redirect_stderr(stderr),
            chdir(self.root),
            pytest.MonkeyPatch.context() as patch,
        ):
            for name, value in env.items():
                patch.setenv(name, str(value))
            status = cli.main(list(map(str, arguments)))
            stdout.seek(0)
            stderr.seek(0)
            return status, stdout.read(), stderr.read()

    def log(self, *arguments, **options):
        """The entries of a run's JSON log."""
        done = self.run(*arguments, env={"LITERT_BUNDLER_LOG": "json"}, **options)
        return [json.loads(line) for line in done.stderr.splitlines()]

    def steps(self, *arguments, **options):
        """The steps that a run carries out."""
        events = (entry["event"] for entry in self.log(*arguments, **options))
        return sorted(event for event in events if ":" in event.split()[0])

    def published(self):
        return {path.name: digest(path) for path in self.dist.glob("*")}

    def report(self, target=ANDROID):
        return json.loads((self.root / "cache" / "reports" / f"{target}.json").read_text())

    def rules(self, target=ANDROID):
        return sorted(finding["rule"] for finding in self.report(target)["findings"])

    def changes(self, *arguments):
        """The texts of the last bump's report, or else of a diff, by the name of their Topic."""
        report = (
            json.loads(self.run(*arguments, "--json").stdout) if arguments else self.report("bump")
        )
        found = {}
        for part in [report, *report["pairs"]]:
            for change in part.get("changes", ()):
                texts = found.setdefault(Topic(change["section"]).name, [])
                texts += [] if change["text"] in texts else [change["text"]]
        return found

    def unpack(self, target=ANDROID):
        folder = self.root / "unpacked" / target
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(
            ["tar", "xzf", next(self.dist.glob(f"*{target}.tar.gz")), "-C", folder], check=True
        )
        return folder

    def manifest(self, target=ANDROID):
        with tarfile.open(next(self.dist.glob(f"*{target}.tar.gz"))) as archive:
            return json.load(archive.extractfile(archive.next()))
