"""What patch_folder keeps of a user's folder, and what it tells them."""

import stat

import pytest
from elfkit import ANDROID, build, calling, dynamic, stub
from litert_bundler.errors import BundlerError
from litert_bundler.patch import patch_folder
from litert_bundler.pins import Edits
from litert_bundler.targets import TARGETS

TARGET = TARGETS[ANDROID]


@pytest.mark.parametrize("mode", [0o755, 0o640, 0o555])
def test_the_mode_is_kept(tmp_path, mode):
    library = build(tmp_path / "liba.so", soname=False)
    library.chmod(mode)
    assert patch_folder(tmp_path, TARGET) == {"liba.so": ["added DT_SONAME liba.so"]}
    assert stat.S_IMODE(library.stat().st_mode) == mode
    assert list(tmp_path.iterdir()) == [library]


@pytest.mark.parametrize(("soname", "kept"), [("liba.so.1", "liba.so.1"), (False, "liba.so.1.2")])
def test_links_stay_links_and_their_file_is_edited_once(tmp_path, soname, kept):
    real = build(tmp_path / "liba.so.1.2", soname=soname)
    links = [tmp_path / "liba.so", tmp_path / "liba.so.1"]
    for link in links:
        link.symlink_to(real.name)
    user = build(tmp_path / "libuser.so", calling("answer"))
    patch_folder(tmp_path, TARGET, [Edits("liba.so", add_needed=("libm.so",))])
    assert [link.readlink().name for link in links] == [real.name, real.name]
    assert dynamic(real, "NEEDED") == ["libm.so"]
    assert dynamic(real, "SONAME") == dynamic(user, "NEEDED") == [kept]
    assert patch_folder(tmp_path, TARGET) == {}


def test_a_file_outside_the_folder_is_never_written(tmp_path):
    outside = build(tmp_path / "liba.so", soname=False)
    link = tmp_path / "bundle" / "liba.so"
    link.parent.mkdir()
    link.symlink_to(outside)
    patch_folder(link.parent, TARGET)
    assert (dynamic(outside, "SONAME"), dynamic(link, "SONAME")) == ([], ["liba.so"])


def test_a_failure_of_the_file_system_is_a_bundler_error(tmp_path):
    library = build(tmp_path / "liba.so", soname=False)
    with pytest.raises(BundlerError, match="absent: No such file"):
        patch_folder(tmp_path / "absent", TARGET)
    with pytest.raises(BundlerError, match=r"liba\.so: Not a directory"):
        patch_folder(library, TARGET)
    with pytest.raises(BundlerError, match="scratch: Not a directory"):
        patch_folder(tmp_path, TARGET, scratch=library / "scratch")


@pytest.mark.parametrize(
    ("key", "value", "name"),
    [
        ("remove_needed", "libtypo.so", "libtypo.so"),
        ("add_needed", "libm.so", "libm.so"),
        ("replace_needed", ("libold.so", "libm.so"), "libold.so"),
    ],
)
def test_an_entry_that_changes_nothing_is_named(tmp_path, capsys, key, value, name):
    folder = tmp_path / "bundle"
    build(folder / "liba.so", needs=[stub(tmp_path, "libm.so")])
    assert patch_folder(folder, TARGET, [Edits("liba.so", **{key: (value,)})]) == {}
    warning = f"warning: pins.yaml: `{key}` of liba.so in {ANDROID} names {name}"
    assert capsys.readouterr().err.count(warning) == 1


def test_entries_with_an_effect_give_no_warning(tmp_path, capsys):
    """One of the removals only keeps libb.so from being added."""
    folder = tmp_path / "bundle"
    stub(folder, "libb.so", "provided")
    needs = [stub(tmp_path, "libm.so"), stub(tmp_path, "libold.so")]
    library = build(folder / "liba.so", calling("provided"), needs=needs)
    edits = Edits(
        "liba.so",
        add_needed=("liblog.so",),
        remove_needed=("libb.so", "libm.so"),
        replace_needed=(("libold.so", "libz.so"),),
    )
    patch_folder(folder, TARGET, [edits])
    assert dynamic(library, "NEEDED") == ["libz.so", "liblog.so"]
    assert capsys.readouterr().err == ""
