"""Files of the user's that are published as they are: never half written, and never lost."""

import shutil
import sys

import pytest
from elfkit import ANDROID
from workspace import CHECKOUT, Workspace, digest

DOIT = [sys.executable, "-m", "doit"]
OWN_TASKS = """
def task_ios():
    target = __import__("os").path.abspath("ios.tar")
    return {"targets": [target], "actions": ["(echo first; sleep 2; echo second) >ios.tar"]}

def task_upload():
    return {"file_dep": ["dist/SHA256SUMS"], "actions": ["cp -r dist uploaded"]}
"""


@pytest.fixture
def job(project):
    return project.write({ANDROID: project.sound_pair()}, package={"extra": ["ios.tar"]})


def copies(project):
    return [path.read_text() for path in project.root.rglob("*ios.tar")]


@pytest.mark.parametrize(("arguments", "old"), [((), None), (("ios", "package"), "old")])
def test_the_task_that_makes_one_runs_first(job, arguments, old):
    if old:
        (job.root / "ios.tar").write_text(old)
        job.run()
    (job.root / "dodo.py").write_text((CHECKOUT / "dodo.py").read_text() + OWN_TASKS)
    job.run(*arguments, command=DOIT)
    assert (job.dist / "ios.tar").read_text() == "first\nsecond\n"
    assert digest(b"first\nsecond\n") in (job.dist / "SHA256SUMS").read_text()


def test_it_also_runs_first_after_a_merge(job, tmp_path):
    job.run(f"package:{ANDROID}")
    (tmp_path / "ios.tar").write_text("from the Mac")
    job.run("merge", "dist", tmp_path)
    (job.root / "dodo.py").write_text((CHECKOUT / "dodo.py").read_text() + OWN_TASKS)
    job.run("ios", "package", command=DOIT)
    assert (job.dist / "ios.tar").read_text() == "first\nsecond\n"


def test_an_earlier_task_may_write_an_input(job):
    for name in ("ios.tar", "used.txt"):
        (job.root / name).write_text("litert_lm_engine_create")
    entry = job.sound_pair() | {
        "patch": {"libLiteRtLm.so": {"keep_exports": ["litert_lm_*"]}},
        "require": {"exports": {"libLiteRtLm.so": "used.txt"}},
    }
    job.write({ANDROID: entry}, package={"extra": ["ios.tar"]})
    task = "def task_gen():\n    return {'actions': ['echo >>used.txt']}\n"
    (job.root / "dodo.py").write_text(f"from litert_bundler.graph import task_pipeline\n{task}")
    job.run("gen", "package", command=DOIT)
    assert len(job.published()) == 4


def test_one_that_was_merged_stays_for_an_upload(job, tmp_path):
    release = Workspace(shutil.copytree(job.root, tmp_path / "release"))
    job.run(f"package:{ANDROID}")
    (tmp_path / "ios.tar").write_text("from the Mac")
    release.run("merge", job.dist, tmp_path)
    (tmp_path / "ios.tar").unlink()
    upload = OWN_TASKS[OWN_TASKS.index("def task_upload") :]
    (release.root / "dodo.py").write_text((CHECKOUT / "dodo.py").read_text() + upload)
    release.run("upload", command=DOIT)
    assert (release.root / "uploaded" / "ios.tar").read_text() == "from the Mac"
    assert digest(b"from the Mac") in (release.root / "uploaded" / "SHA256SUMS").read_text()


@pytest.mark.parametrize("then", [["package"], [f"package:{ANDROID}"], ["clean"], ["bump", "2"]])
def test_the_only_copy_outlives_a_merge_of_dist(job, then):
    job.run(f"package:{ANDROID}")
    (job.dist / "ios.tar").write_text("the only copy")
    job.run("merge", "dist")
    job.run(*then)
    assert "the only copy" in copies(job)


def test_the_published_copy_is_saved_once_the_projects_is_gone(job):
    (job.root / "ios.tar").write_text("the only copy")
    job.run()
    (job.root / "ios.tar").unlink()
    said = job.write({ANDROID: job.sound_pair()}).run().stderr
    assert "ios.tar" not in job.published()
    assert copies(job) == ["the only copy"]
    assert "the project has no other copy" in said
