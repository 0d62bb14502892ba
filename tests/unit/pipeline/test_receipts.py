import json
import os
import time
from dataclasses import replace

import pytest
from litert_bundler.errors import BundlerError
from litert_bundler.host import files
from litert_bundler.pipeline.digests import Digests
from litert_bundler.pipeline.receipts import Step, StepOutput


class Copy:
    """A step that copies in.txt and the file that it names, and counts its runs."""

    def __init__(self, root):
        self.root, self.runs, self.settings = root, 0, {"pins": 1}
        (root / "in.txt").write_text("header.txt")
        (root / "header.txt").write_text("one")
        self.step = Step(
            name="copy",
            root=root,
            folder=root / "work" / "out",
            action=self.copy,
            result_type=int,
            settings=lambda: self.settings,
            digests=Digests(root / "digests.json"),
            inputs=lambda: sorted(root.glob("in*.txt")),
            side_outputs=[root / "report.txt"],
        )

    def copy(self, folder):
        self.runs += 1
        header = self.root / (self.root / "in.txt").read_text()
        (folder / "copy.txt").write_text(header.read_text())
        (self.root / "report.txt").write_text("fine")
        return StepOutput(7, [header])


@pytest.fixture
def copy(tmp_path):
    made = Copy(tmp_path)
    assert made.step.why_stale() == "copy has not run to its end"
    made.step.ensure()
    return made


def edit_keeping_size_and_mtime(path):
    status = path.stat()
    path.write_text("x" * status.st_size)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_a_step_runs_once_unless_forced(copy):
    (copy.root / "in.txt").touch()
    copy.step.ensure()
    assert (copy.runs, copy.step.why_stale(), copy.step.result()) == (1, None, 7)
    copy.step.ensure(always=True)
    assert copy.runs == 2


@pytest.mark.parametrize(
    ("name", "change", "reason"),
    [
        ("in.txt", edit_keeping_size_and_mtime, "in.txt was edited"),
        ("in.txt", lambda path: path.chmod(0o755), "in.txt was edited"),
        ("in2.txt", lambda path: path.touch(), "in2.txt is new"),
        ("header.txt", edit_keeping_size_and_mtime, "header.txt was edited"),
        ("work/out/copy.txt", edit_keeping_size_and_mtime, "out/copy.txt was edited"),
        ("work/out/copy.txt", os.unlink, "out/copy.txt is missing"),
        ("work/out/stray", lambda path: path.touch(), "out/stray is new"),
        ("report.txt", os.unlink, "report.txt is missing"),
    ],
)
def test_each_change_to_a_file_has_its_reason(copy, name, change, reason):
    change(copy.root / name)
    assert copy.step.why_stale() == reason
    with pytest.raises(BundlerError, match=reason):
        copy.step.result()


def test_a_changed_setting_is_named(copy):
    copy.settings = {"pins": 2}
    assert copy.step.why_stale() == "pins changed"


def test_an_edited_receipt_counts_for_nothing(copy):
    path = copy.root / "work" / "out.json"
    sealed = json.loads(path.read_text())
    sealed["receipt"]["result"] = 8
    path.write_text(json.dumps(sealed))
    copy.step.ensure()
    assert (copy.runs, copy.step.result()) == (2, 7)


def test_a_step_that_fails_is_stale_even_with_the_right_outputs(copy):
    def fail_at_the_end(folder):
        copy.copy(folder)
        raise BundlerError("It failed.", "Run again.")

    with pytest.raises(BundlerError):
        replace(copy.step, action=fail_at_the_end).ensure(always=True)
    assert copy.step.why_stale() == "copy has not run to its end"


def test_an_input_that_changes_during_the_step_leaves_it_stale(copy):
    def edit_meanwhile(folder):
        output = copy.copy(folder)
        (copy.root / "in.txt").write_text("other.txt")
        return output

    replace(copy.step, action=edit_meanwhile).ensure(always=True)
    assert copy.step.why_stale() == "in.txt was edited"


def test_a_later_step_follows_what_an_earlier_one_made_not_whether_it_ran(copy):
    later = replace(
        copy.step,
        name="later",
        folder=copy.root / "work" / "later",
        action=lambda folder: StepOutput(0),
        after=[copy.step],
    )
    later.ensure()
    copy.step.ensure(always=True)
    assert later.why_stale() is None
    (copy.root / "header.txt").write_text("two")
    assert later.why_stale() == "header.txt was edited"
    with pytest.raises(BundlerError, match="copy is not up to date"):
        later.ensure()
    copy.step.ensure()
    assert later.why_stale() == "the files that later starts from were made again"


@pytest.mark.parametrize("original_is_edited", [False, True])
def test_a_copy_has_the_digest_of_an_original_that_has_not_changed(
    tmp_path, monkeypatch, original_is_edited
):
    original, copy, digests = tmp_path / "original", tmp_path / "copy", Digests(tmp_path / "record")
    original.write_bytes(bytes(2_000_000))
    digests(original)
    if original_is_edited:
        original.write_bytes(b"1" * 2_000_000)
    files.copy(original, copy)
    digests.note_copy(original, copy)
    hashed, sha256 = [], files.sha256
    monkeypatch.setattr(files, "sha256", lambda path: hashed.append(path) or sha256(path))
    assert (digests(copy), hashed) == (sha256(copy), [copy] if original_is_edited else [])
    copy.write_bytes(b"2" * 2_000_000)
    assert digests(copy) == sha256(copy)


def test_a_file_that_the_step_found_and_that_changed_meanwhile_is_an_error(copy):
    def edit_meanwhile(folder):
        output = copy.copy(folder)
        time.sleep(0.02)  # a file's times move in ticks
        (copy.root / "header.txt").write_text("two")
        return output

    with pytest.raises(BundlerError, match=r"header\.txt changed during copy"):
        replace(copy.step, action=edit_meanwhile).ensure(always=True)
    assert copy.step.why_stale()
