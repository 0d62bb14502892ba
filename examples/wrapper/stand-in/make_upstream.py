"""Makes ../upstream: stand-ins for the repositories of LiteRT-LM, and of the LiteRT that it pins.

The commits are the same on every run, and the libraries are in Git LFS. v0.2.0 has a new constraint
provider and pins a newer LiteRT. v0.3.0 gives a function of the C API one more argument.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
PLUG_INS = {
    "libGemmaModelConstraintProvider.so": "provider.c",
    "libLiteRtTopKWebGpuSampler.so": "sampler.c",
}
QNN = {"libQnnHtp.so": "qnn.c", "libQnnSystem.so": "qnn.c"}


def git(repository: Path, *arguments: str) -> str:
    """Run git with no setting of this machine's, and with a fixed author and time."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    for role in ("AUTHOR", "COMMITTER"):
        env[f"GIT_{role}_NAME"] = "Upstream"
        env[f"GIT_{role}_EMAIL"] = "upstream@example.org"
        env[f"GIT_{role}_DATE"] = "2026-01-01T00:00:00Z"
    command = ["git", *arguments]
    return subprocess.check_output(command, cwd=repository, env=env, text=True).strip()


def build_libraries(libraries: dict[str, str], folder: Path, version: int) -> None:
    """litert-bundler's own compiler is used, because it gives the same bytes on every machine."""
    compiler = [sys.executable, "-m", "ziglang", "cc", "-target", "x86_64-linux-gnu.2.27"]
    flags = ["-shared", "-nostdlib", "-O2", "-s", "-Wl,-z,max-page-size=16384"]
    flags += ["-Wl,-z,common-page-size=16384", f"-DVERSION={version}"]
    folder.mkdir(exist_ok=True)
    for name, source in libraries.items():
        output = folder / name
        command = [*compiler, *flags, f"-Wl,-soname,{name}", source, "-o", str(output)]
        subprocess.run(command, cwd=HERE / "prebuilt", check=True)


def edit(path: Path, old: str, new: str) -> None:
    path.write_text(path.read_text().replace(old, new))


def release(repository: Path, tag: str) -> str:
    git(repository, "add", "--all")
    git(repository, "commit", "--message", tag)
    git(repository, "tag", tag)
    return git(repository, "rev-parse", "HEAD")


def start(repository: Path, files: Path) -> None:
    shutil.copytree(files, repository)
    git(repository, "init", "--initial-branch=main")
    git(repository, "config", "core.fileMode", "false")
    git(repository, "lfs", "install", "--local")
    git(repository, "lfs", "track", "*.so")


def make_litert(repository: Path) -> list[str]:
    """Returns its two commits."""
    start(repository, HERE / "litert")
    shutil.copytree(HERE / "source" / "offline", repository / "offline")
    shutil.copy(HERE / "source" / ".bazelrc", repository)
    commits = []
    for level in (1, 2):
        (repository / "dispatch" / "LEVEL").write_text(f"{level}\n")
        build_libraries(QNN, repository / "third_party" / "qairt" / "lib", level)
        commits.append(release(repository, f"v{level}"))
    return commits


def make_litert_lm(repository: Path, litert_commits: list[str]) -> None:
    first, second = litert_commits
    prebuilt = repository / "prebuilt" / "linux_x86_64"
    start(repository, HERE / "source")
    edit(repository / "WORKSPACE", "none", first)
    build_libraries(PLUG_INS, prebuilt, version=1)
    release(repository, "v0.1.0")

    edit(repository / "WORKSPACE", first, second)
    edit(repository / "c" / "engine.c", "PROVIDER_VERSION 1", "PROVIDER_VERSION 2")
    build_libraries(PLUG_INS, prebuilt, version=2)
    release(repository, "v0.2.0")

    # A caller that was built for the old prototype still links, and passes garbage for `flags`.
    for name in ("engine.h", "engine.c"):
        edit(repository / "c" / name, "provider_fits(void)", "provider_fits(int flags)")
    release(repository, "v0.3.0")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=HERE.parent) as scratch:
        both = Path(scratch, "upstream")
        make_litert_lm(both / "LiteRT-LM", make_litert(both / "LiteRT"))
        both.rename(HERE.parent / "upstream")
