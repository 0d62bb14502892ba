"""The workflows of `init --ci`: their shell steps are run as a runner would run them."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
import yaml
from elfkit import ANDROID, need, program, run
from litert_bundler.ci import installation, workflows
from litert_bundler.host import files
from workspace import CHECKOUT, COMMAND, REAL_DOWNLOADS, Workspace

ACTION = f"{workflows.ACTION}/action.yml"
SWIFTSHADER = Path("/usr/lib/chromium/vk_swiftshader_icd.json")


class Runner:
    """Stand-ins for GitHub's programs note their arguments in `calls`."""

    def __init__(self, project):
        self.project, self.temp = project, project.root.parent / "runner"
        self.output, self.calls = self.temp / "output", self.temp / "calls"
        self.tool("litert-bundler", f'exec "{sys.executable}" -m litert_bundler "$@"')
        self.tool("python", f'exec "{sys.executable}" "$@"')
        self.tool("gh", f'echo "$*" >>"{self.calls}"; [ "$2" != view ]')

    def tool(self, name, script):
        path = self.temp / "bin" / name
        files.write(path, f"#!/bin/sh\n{script}\n".encode())
        path.chmod(0o755)

    def step(self, file, job, containing, ok=True, **env):
        document = yaml.safe_load((self.project.root / file).read_text())
        steps = document["jobs"][job]["steps"] if job else document["runs"]["steps"]
        [step] = [step for step in steps if containing in step.get("run", "")]
        script = step["run"]
        env = {name: text for name, text in step.get("env", {}).items() if "${{" not in text} | env
        self.output.write_text("")
        env["PATH"] = f"{self.temp / 'bin'}:{os.environ['PATH']}"
        env["RUNNER_TEMP"] = str(self.temp)
        env["GITHUB_OUTPUT"] = env["GITHUB_ENV"] = str(self.output)
        return self.project.run("-eo", "pipefail", "-c", script, command=["bash"], env=env, ok=ok)

    def job(self, workflow, job, containing, **options):
        return self.step(f".github/workflows/{workflow}.yml", job, containing, **options)

    def matrix(self, workflow, **env):
        self.job(workflow, "plan", "ci jobs", **env)
        jobs = json.loads(self.output.read_text().removeprefix("jobs="))
        return {job["target"]: job["runner"] for job in jobs}


@pytest.fixture
def runner(project):
    return Runner(project)


def test_our_own_workflows_are_what_the_templates_give():
    planned = workflows.workflow_files(CHECKOUT, CHECKOUT, installation.Installation("."))
    present = set(files.files_under(CHECKOUT / ".github"))
    assert present - set(planned) == {CHECKOUT / ".github" / "workflows" / "test.yml"}
    for path, content in planned.items():
        assert path.read_bytes() == content, f"make the same edit in {path} and tasks/data/github"


def test_no_expression_is_expanded_into_a_shell_line():
    steps = yaml.safe_load((CHECKOUT / ACTION).read_text())["runs"]["steps"]
    for path in (CHECKOUT / ".github" / "workflows").iterdir():
        workflow = yaml.safe_load(path.read_text())
        assert workflow["permissions"] == {"contents": "read"}
        for job in workflow["jobs"].values():
            steps += job["steps"]
    assert [step for step in steps if "${{" in step.get("run", "")] == []


def test_a_project_in_a_sub_folder_gets_workflows_at_the_top(project):
    run(program("git"), "init", cwd=project.root)
    Workspace(project.root / "my native").run("init", "--ci")
    run(program("actionlint"), cwd=project.root)
    release = yaml.safe_load((project.root / ".github/workflows/release.yml").read_text())
    assert release["defaults"]["run"]["working-directory"] == "my native"
    assert release["jobs"]["merge"]["steps"][-1]["with"]["path"] == "my native/dist/"


@pytest.mark.parametrize(
    ("folder", "tags", "paths"), [(".", "**", "**"), ("lib/c++", "native-v*", r"lib/c\+\+/**")]
)
def test_a_project_is_verified_and_released_for_its_own_changes(project, folder, tags, paths):
    run(program("git"), "init", cwd=project.root)
    Workspace(project.root / folder).run("init", "--ci")
    run(program("actionlint"), cwd=project.root)
    release, verify = (
        yaml.load((project.root / ".github/workflows" / name).read_text(), yaml.BaseLoader)["on"]
        for name in ("release.yml", "verify.yml")
    )
    assert release["push"]["tags"] == [tags]
    assert verify["pull_request"]["paths"][0] == verify["push"]["paths"][0] == paths


def test_one_edit_moves_every_job_that_builds_to_another_runner(project, runner):
    project.run("init", "--ci")
    action = project.root / ACTION
    action.write_text(action.read_text().replace("ubuntu-24.04", "big $(false)"))
    runner.step(ACTION, None, "X86_64_RUNNER")
    env = dict(line.split("=") for line in runner.output.read_text().splitlines())
    assert set(runner.matrix("verify", **env).values()) == {"big $(false)"}
    assert runner.matrix("release", **env)["linux-arm64"] == "big $(false)-arm"
    runner.job("bump", "plan", "runner=", **env)
    assert runner.output.read_text() == "runner=big $(false)\nindex=\n"


def test_bazel_gets_the_restored_cache_less_what_other_pins_left_unused(project, runner):
    project.run("init", "--ci")
    steps = yaml.safe_load((project.root / ACTION).read_text())["runs"]["steps"]
    [path] = [step["with"]["path"] for step in steps if step.get("id") == "bazel-cache"]
    cache = Path(path.replace("${{ runner.temp }}", str(runner.temp)))
    runner.step(ACTION, None, "DISK_CACHE", SAME_PINS="")
    assert runner.output.read_text() == f"LITERT_BUNDLER_BAZEL_DISK_CACHE={cache}\n"
    for name in ("cas/new", "cas/old"):
        files.write(cache / name, b"")
    os.utime(cache / "cas/old", (0, 0))
    for same_pins, kept in (("true", ["cas/new", "cas/old"]), ("false", ["cas/new"])):
        runner.step(ACTION, None, "DISK_CACHE", SAME_PINS=same_pins)
        assert files.names_under(cache) == kept


def test_the_kept_wheel_installs_the_same_program(project, runner, tmp_path):
    project.run("init", "--ci")
    site = tmp_path / "site"
    runner.step(ACTION, None, "pip install", PIP_TARGET=str(site), PIP_NO_DEPS="1")
    [metadata] = site.glob("*.dist-info/METADATA")
    assert "Requires-Dist: ziglang==" in metadata.read_text()
    other = Workspace(tmp_path / "other")
    other.run("init", "--ci", command=[site / "bin/litert-bundler"], env={"PYTHONPATH": str(site)})
    for name in files.names_under(project.root):
        assert (other.root / name).read_bytes() == (project.root / name).read_bytes(), name

    record = {"url": "https://github.com/a/b", "vcs_info": {"vcs": "git", "commit_id": "abc"}}
    metadata.with_name("direct_url.json").write_text(json.dumps(record))
    shutil.rmtree(other.root / ".github")
    other.run("init", "--ci", command=COMMAND, env={"PYTHONPATH": str(site)})
    action = other.root / workflows.ACTION
    assert files.names_under(action) == ["action.yml", "requirements.txt"]
    requirement = "litert-bundler @ git+https://github.com/a/b@abc\n"
    assert (action / "requirements.txt").read_text() == requirement


def test_the_matrix_follows_the_pins(project, runner):
    project.run("init", "--ci")
    assert set(runner.matrix("verify").values()) == {"ubuntu-24.04"}
    assert runner.matrix("release")["linux-arm64"] == "ubuntu-24.04-arm"
    entry = project.sound_pair("linux-arm64") | {"system_libraries": ["libvulkan.so.1"]}
    project.write({"linux-arm64": entry})
    assert runner.matrix("verify") == {"linux-arm64": "ubuntu-24.04-arm"}


def test_an_android_project_is_verified_and_released(project, runner):
    project.write({ANDROID: project.sound_pair()}).run("init", "--ci")
    project.run("accept")
    for step in (("verify", "verify", "verify:"), ("release", "package", "package:")):
        assert "not run" in runner.job(*step, TARGET=ANDROID, ok=False).stdout
    project.write({ANDROID: project.sound_pair() | {"smoke": []}})
    runner.job("verify", "verify", "verify:", TARGET=ANDROID)
    assert "was not run" in runner.job("verify", "verify", "ci smoke", TARGET=ANDROID).stdout
    runner.job("release", "package", "package:", TARGET=ANDROID)
    built = project.published()
    project.dist.rename(runner.temp / "parts")
    runner.job("release", "merge", "merge")
    assert project.published() == built
    runner.job("release", "publish", "gh release", TAG="v1$(false)")
    created = runner.calls.read_text().splitlines()[-1].split()
    assert created[:2] == ["release", "create"]
    attached = created[created.index("v1$(false)") + 1 :]
    assert sorted(attached) == sorted(f"dist/{name}" for name in built)


def test_the_bump_job_hands_on_the_index_and_a_release_must_match_it(project, runner):
    entry = project.sound_pair() | {"smoke": []}
    package = {"url": "https://example.org/", "index": "my native/a.json"}
    project.write({ANDROID: entry}, package=package).run("init", "--ci")
    git = [program("git"), "-C", project.root]
    run(*git, "init")
    project.run("accept")
    project.run()
    runner.job("release", "merge", "committed index", ok=False)  # It was never committed.
    run(*git, "add", "my native")
    runner.job("release", "merge", "committed index")
    project.write({ANDROID: entry}, package=package, revision=2).run()
    runner.job("release", "merge", "committed index", ok=False)

    runner.job("bump", "plan", "runner=", X86_64_RUNNER="x")
    assert runner.output.read_text().endswith("index=my native/a.json\n")
    runner.tool("litert-bundler", 'echo "$*" >"$4"')  # These pins have no newer release to find.
    runner.job("bump", "bump", "bump --strict", INDEX=package["index"])
    handed_on = (runner.temp / "bump" / "index.json").read_text()
    assert handed_on == (project.root / package["index"]).read_text()


def test_a_bump_is_pushed_and_proposed(project, runner):
    project.run("init", "--ci")
    git, remote = [program("git"), "-C", project.root], runner.temp / "remote"
    run(*git, "init", "--bare", remote)
    run(*git, "init")
    run(*git, "remote", "add", "origin", remote)
    run(*git, "add", ".")
    run(*git, "-c", "user.name=Test", "-c", "user.email=test@example.org", "commit", "-m", "x")
    files.write(runner.temp / "bump" / "bump.md", b"## LiteRT-LM 1 to 2\n")
    shutil.copy(project.pins, runner.temp / "bump")
    runner.job("bump", "propose", "gh pr")
    assert not runner.calls.exists()
    files.write(runner.temp / "bump" / "pins.yaml", b"new")
    files.write(runner.temp / "bump" / "interface" / "x.json", b"record")
    files.write(runner.temp / "bump" / "index.json", b"index")
    runner.job("bump", "propose", "gh pr", INDEX="my native/a.json")
    assert run(*git, "-C", remote, "show", "bump-pins:my native/a.json") == "index"
    assert run(*git, "-C", remote, "show", "bump-pins:interface/x.json") == "record"
    assert run(*git, "-C", remote, "show", "bump-pins:pins.yaml") == "new"
    assert "pr create --head bump-pins --title Bump LiteRT-LM 1 to 2" in runner.calls.read_text()


def test_the_pinned_ndk_is_installed_if_the_runner_lacks_it(project, runner):
    project.write({ANDROID: project.sound_pair()}, ndk="27.1").run("init", "--ci")
    runner.step(ACTION, None, "ci needs", TARGET="all")
    assert runner.output.read_text() == "ndk=27.1\nbionic=true\n"
    listing = r"  ndk;27.1.9 | x\n  ndk;27.1.10 | x\n  ndk;27.10.1 | x\n"
    script = f'printf "{listing}"; echo "$*" >"{runner.calls}"'
    runner.tool("cmdline-tools/latest/bin/sdkmanager", script)
    sdk = str(runner.temp / "bin")
    runner.step(ACTION, None, "sdkmanager", NDK="27.1", ANDROID_HOME=sdk)
    assert runner.calls.read_text() == "--install ndk;27.1.10\n"
    failed = runner.step(ACTION, None, "sdkmanager", NDK="2", ANDROID_HOME=sdk, ok=False)
    assert "lists no NDK 2." in failed.stdout


def test_only_the_x86_runner_gets_qemu_and_swiftshader(project, runner):
    project.run("init", "--ci")
    runner.tool("sudo", f'echo "$*" >"{runner.calls}"')
    for cpu, expected in (("X64", True), ("ARM64", False)):
        runner.step(ACTION, None, "apt-get", RUNNER_ARCH=cpu)
        assert ("qemu-user" in runner.calls.read_text()) == expected
        assert ("VK_DRIVER_FILES=" in runner.output.read_text()) == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "variable", "shown", "backend"),
    [
        ("linux-x86_64", "VK_DRIVER_FILES", "SwiftShader", "gpu"),
        ("linux-arm64", "QEMU_LD_PREFIX", "qemu", "cpu"),
    ],
)
def test_a_generation_that_cannot_be_made_fails_the_job(
    project, runner, target, variable, shown, backend
):
    need(SWIFTSHADER.exists() and os.uname().machine == "x86_64", "SwiftShader on x86-64")
    program("qemu-aarch64")
    project.env = {
        "LITERT_BUNDLER_DOWNLOADS": str(REAL_DOWNLOADS),
        "VK_DRIVER_FILES": str(SWIFTSHADER),
        "TARGET": target,
    }
    project.run("init", "--ci")
    assert shown in runner.job("verify", "verify", "ci smoke").stdout
    failed = runner.job("verify", "verify", "ci smoke", ok=False, **{variable: str(runner.temp)})
    assert f"{target} was not run on {backend}" in failed.stderr
