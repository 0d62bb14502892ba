import shutil
import sys

import pytest
from elfkit import ANDROID, HOST, program, run
from workspace import CHECKOUT, Workspace


@pytest.mark.slow
def test_installed_from_a_wheel_or_from_git_it_makes_the_same_archives(project, tmp_path):
    copy, git = tmp_path / "copy", program("git")
    shutil.copytree(
        CHECKOUT / "tasks",
        copy / "tasks",
        symlinks=True,
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    for name in ("pyproject.toml", "README.md", "LICENSE", "pins.yaml"):
        shutil.copy(CHECKOUT / name, copy)
    for arguments in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=Test", "-c", "user.email=test@example.org", "commit", "-m", "x"],
    ):
        run(git, *arguments, cwd=copy)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, copy)

    def pin(workspace):
        """These need every part of the package: the C sources, the licence and LIEF's child."""
        target = HOST or ANDROID  # on Linux, the runner too
        return workspace.write({target: workspace.faulty_pair(target) | {"build": ["preflight"]}})

    pin(project).run()
    for name, source in (("wheel", next(tmp_path.glob("*.whl"))), ("git", f"git+{copy.as_uri()}")):
        site, user = tmp_path / f"site-{name}", Workspace(tmp_path / f"user-{name}")
        run(*pip, "install", "--no-deps", "--target", site, source)
        user.env = {"PYTHONPATH": str(site), "ZIG_GLOBAL_CACHE_DIR": str(tmp_path / f"zig-{name}")}
        assert (
            str(site)
            in user.run(
                "-c", "import litert_bundler as b; print(b)", command=[sys.executable]
            ).stdout
        )
        user.run("init", command=[site / "bin" / "litert-bundler"])
        assert user.pins.read_bytes() == (CHECKOUT / "pins.yaml").read_bytes()
        pin(user).run(command=[site / "bin" / "litert-bundler"])
        assert user.published() == project.published()
