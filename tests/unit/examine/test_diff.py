"""Which bundles `diff` compares, where one target has several."""

import pytest
from elfkit import ANDROID, build
from litert_bundler.examine.diff import compare_pair, pair_inputs
from workspace import zip_of

CASES = {
    "the same paths": (["debug", "profile", "release"], ["debug", "profile", "release"]),
    "versions": (["x-1.9/a", "x-1.9/b", "y/a"], ["x-1.10rc1/a", "x-1.10rc1/b", "y/a"]),
    "another top folder": (["abc/a", "abc/b", "abc/c"], ["def/a", "def/b", "def/c"]),
}


def compare(tmp_path, old, new):
    """Each folder has a library of its own, so a wrong pairing shows as added files."""
    library = build(tmp_path / "lib.so", soname=False).read_bytes()
    for side, folders in (("old.zip", old), ("new.zip", new)):
        members = {f"{folder}/arm64-v8a/{name}": library for folder, name in folders}
        (tmp_path / side).write_bytes(zip_of(members))
    changed = {}
    for pair in pair_inputs(tmp_path / "old.zip", tmp_path / "new.zip"):
        texts = [each.text for each in compare_pair(pair) if each.text.endswith(" was dropped")]
        changed[pair.title.removeprefix(f"{ANDROID} ").removesuffix("/arm64-v8a")] = texts
    return changed


@pytest.mark.parametrize("case", CASES)
def test_each_bundle_is_compared_with_its_counterpart(tmp_path, case):
    old, new = CASES[case]
    before = zip(old, ["liba.so", "libb.so", "libc.so"], strict=True)
    after = zip(new, ["liba.so", "libnew.so", "libc.so"], strict=True)
    assert compare(tmp_path, before, after) == {
        new[0]: [],
        new[1]: ["libb.so was dropped"],
        new[2]: [],
    }


def test_a_bundle_without_a_counterpart_is_dropped_or_added(tmp_path):
    old = [("debug", "liba.so"), ("release", "libb.so")]
    new = [("release", "libb.so"), ("staging", "liba.so")]
    assert compare(tmp_path, old, new) == {
        "debug": ["the bundle was dropped"],
        "release": [],
        "staging": [],
    }
