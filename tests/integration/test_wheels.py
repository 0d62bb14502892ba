"""Wheels from an index on loopback, and pins that were edited by hand."""

import os

import pytest
from elfkit import ANDROID, BUILT_IN_CODE, runtime
from litert_bundler.errors import BundlerError, NotPublishedError
from litert_bundler.fetch import wheels
from litert_bundler.fetch.store import Store
from litert_bundler.pins import load_pins
from server import status
from workspace import digest, zip_of

PLATFORM = "android_24_arm64_v8a"
FILES = {"files": {"lib.so": "libLiteRtLm.so"}}


def wheel_of(version, library=b"library", name="De.mo", platform=PLATFORM):
    folder = f"de_mo-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    tags = f"Wheel-Version: 1.0\nTag: py3-none-{platform}\n"
    return zip_of({"lib.so": library, f"{folder}/METADATA": metadata, f"{folder}/WHEEL": tags})


@pytest.fixture
def publish(server, monkeypatch):
    """Two indexes. The first has the wheels, and the second answers 404."""
    for name in list(os.environ):
        if name.startswith("PIP_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", server.url.replace("//", "//me:hunter2@") + "/simple")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{server.url}/extra")
    monkeypatch.setenv("PIP_RETRIES", "0")
    links = []

    def add(version, library=b"library"):
        name = f"de_mo-{version}-py3-none-{PLATFORM}.whl"
        links.append(f'<a href="/{name}">{name}</a>')
        page = status(200, "".join(links).encode(), Content_Type="text/html")
        server.routes |= {"/simple/de-mo/": page, f"/{name}": wheel_of(version, library)}
        return digest(server.routes[f"/{name}"])

    return add


def pinned(project, sha256, version="1.0", **keys):
    source = {"wheel": "de-mo", "platform": PLATFORM, "sha256": sha256, **FILES, **keys}
    project.write({ANDROID: {"sources": [source]}}, version)
    store = Store(project.root / "downloads", project.root, project.root / "scratch")
    return store, load_pins(project.pins).targets[ANDROID].sources[0]


@pytest.mark.parametrize(
    ("stated", "asked", "fits"),
    [
        ({"version": "1.0.0+cpu"}, PLATFORM, True),
        ({"version": "1.0rc1"}, PLATFORM, False),
        ({"name": "other"}, PLATFORM, False),
        ({"platform": "any"}, PLATFORM, True),
        ({"platform": "android_21_arm64_v8a"}, PLATFORM, True),
        ({"platform": "android_26_arm64_v8a"}, PLATFORM, False),
        ({"platform": "android_24_x86_64"}, PLATFORM, False),
        ({"platform": "android_24_x86_64"}, "manylinux_2_27_x86_64", False),
        ({"platform": "manylinux2014_x86_64"}, "manylinux_2_17_x86_64", True),
        ({"platform": "linux_x86_64"}, "manylinux_2_17_x86_64", True),
    ],
)
def test_a_cached_wheel_must_be_the_one_that_is_named(project, stated, asked, fits):
    wheel = wheel_of(**{"version": "1.0", **stated})
    store, source = pinned(project, digest(wheel), platform=asked)
    store.folder.mkdir()
    (store.folder / digest(wheel)).write_bytes(wheel)
    if fits:
        assert store.get(source).read_bytes() == wheel
    else:
        with pytest.raises(BundlerError, match=r"(?s)pins the wheel.*litert-bundler bump"):
            store.get(source)


@pytest.mark.parametrize("kind", ["wheel", "url of a wheel", "url of a zip"])
def test_bump_fixes_a_version_that_was_edited_by_hand(project, server, publish, tmp_path, kind):
    digests = {}
    for version, code in (("1.0", ""), ("1.1", "void litert_lm_new(void) {}")):
        library = runtime(tmp_path / version, ANDROID, BUILT_IN_CODE + code)
        digests[version] = publish(version, library)
        if kind == "url of a zip":
            server.routes[f"/{version}.zip"] = zip_of({"lib.so": library})
            digests[version] = digest(server.routes[f"/{version}.zip"])
    source = {
        "wheel": {"wheel": "de-mo", "platform": PLATFORM},
        "url of a wheel": {"url": f"{server.url}/de_mo-{{version}}-py3-none-{PLATFORM}.whl"},
        "url of a zip": {"url": f"{server.url}/{{version}}.zip"},
    }[kind]
    targets = {ANDROID: {"sources": [{**source, **FILES, "sha256": digests["1.0"]}]}}
    project.write(targets, "1.0").run("fetch")
    edited = project.write(targets, "1.1").pins.read_text()
    assert "litert-bundler bump VERSION" in project.run(ok=False).stderr
    assert not project.published()
    said = project.run("bump", "1.1").stdout
    assert "1.0 to 1.1" in said
    assert project.changes()["ADDED"] == ["litert_lm_new"]
    assert project.pins.read_text() == edited.replace(digests["1.0"], digests["1.1"])


def test_bump_follows_nightlies_only_with_pre(project, publish, tmp_path):
    library = runtime(tmp_path / "built", ANDROID, BUILT_IN_CODE)
    pinned(project, publish("1.0", library))
    for version in ("1.1.dev9", "1.1.dev10"):
        publish(version, library)
    assert "Nothing was changed" in project.run("bump").stdout
    assert "1.0 to 1.1.dev10: checked" in project.run("bump", "--pre").stdout


@pytest.mark.parametrize("code", [401, 403, 502, 503])
@pytest.mark.slow
def test_an_index_that_fails_is_not_one_without_the_wheel(project, server, publish, code):
    publish("1.0")
    server.routes["/extra/de-mo/"] = status(code)
    store, source = pinned(project, "a" * 64, "2.0")
    for ask in (store.get, wheels.versions):
        with pytest.raises(BundlerError, match=rf"(?s)An index failed.*\b{code}\b") as raised:
            ask(source)
        assert not isinstance(raised.value, NotPublishedError)
        assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("location", ["environment", "pip.conf"])
def test_pips_other_settings_change_nothing(project, publish, monkeypatch, location):
    settings = {"quiet": "3", "require-hashes": "1", "no-binary": ":all:"}
    settings |= {"require-virtualenv": "1", "requirement": "absent.txt"}
    monkeypatch.setenv("PIP_VERSION", "23.1")
    if location == "environment":
        for name, value in settings.items():
            monkeypatch.setenv("PIP_" + name.upper().replace("-", "_"), value)
    else:
        lines = [f"{name} = {value}" for name, value in settings.items()]
        (project.root / location).write_text("\n".join(["[global]", *lines]))
        monkeypatch.setenv("PIP_CONFIG_FILE", str(project.root / location))
    store, source = pinned(project, publish("1.0"))
    assert digest(store.get(source)) == source.sha256
    assert wheels.versions(source) == ["1.0"]
    with pytest.raises(NotPublishedError):
        store.get(pinned(project, "a" * 64, "2.0")[1])
