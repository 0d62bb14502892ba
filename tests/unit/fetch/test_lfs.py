"""Git LFS over HTTP on loopback, with a server that answers as the batch API specifies."""

import base64
import hashlib
import json
import os
import random
import subprocess

import pytest
from elfkit import ANDROID, program
from litert_bundler.errors import BundlerError, NotPublishedError
from litert_bundler.fetch import fetch_target, http, lfs, unpack_source
from litert_bundler.fetch.store import Store
from litert_bundler.host import files
from litert_bundler.loader.platform_names import is_for_another_platform
from litert_bundler.pins import load_pins
from litert_bundler.targets import TARGETS
from server import endless, serving, status
from workspace import digest

BODY = random.Random(0).randbytes(5000)
MEDIA_TYPE = "application/vnd.git-lfs+json"
BATCH = "/lfs/objects/batch"


def pointer(content, size=None):
    lines = f"oid sha256:{digest(content)}\nsize {size or len(content)}\n"
    return f"version https://git-lfs.github.com/spec/v1\n{lines}".encode()


def basic(credentials):
    return "Basic " + base64.b64encode(credentials.encode()).decode()


def batch(**fields):
    """Checks the request against the specification, and gives each object these fields."""

    def answer(handler):
        question = json.loads(handler.rfile.read(int(handler.headers["Content-Length"])))
        if (handler.headers["Accept"], handler.headers.get_content_type()) != (
            MEDIA_TYPE,
            MEDIA_TYPE,
        ):
            return handler.reply(406)
        if (handler.command, question["operation"]) != ("POST", "download"):
            return handler.reply(422)
        objects = [{"oid": o["oid"], "size": o["size"], **fields} for o in question["objects"]]
        return handler.reply(
            200, json.dumps({"objects": objects}).encode(), {"Content-Type": MEDIA_TYPE}
        )

    return answer


def offer(href, **action):
    return batch(actions={"download": {"href": href, **action}})


def headers_at(server, path):
    return [headers for _method, asked, headers in server.requests if asked == path]


class Upstream:
    """A local repository whose .lfsconfig names the server."""

    def __init__(self, project, server):
        self.project, self.folder = project, project.root / "upstream"
        self.store = Store(project.root / "downloads", project.root, project.root / "scratch")
        self.lfs_url = f"{server.url}/lfs"
        self.files = {"a.bin": pointer(BODY), "unused.bin": pointer(b"unused")}
        self.files[".gitattributes"] = b"*.bin filter=lfs\n*.so filter=lfs\n"

    def git(self, *arguments):
        command = ["git", "-c", "user.name=T", "-c", "user.email=t@example.invalid", *arguments]
        env = os.environ | {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}
        return subprocess.check_output(command, cwd=self.folder, env=env, text=True).strip()

    def source(self):
        if not self.folder.exists():
            config = f"[lfs]\nurl = {self.lfs_url}\n".encode()
            for name, content in {".lfsconfig": config, **self.files}.items():
                path = self.folder / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.symlink_to(content) if isinstance(content, str) else path.write_bytes(content)
            self.git("init", "-q")
            self.git("add", ".")
            self.git("commit", "-qm", "files")
        return {"git": "upstream", "commit": self.git("rev-parse", "HEAD")}

    def fetch(self, files=None):
        source = {**self.source(), "files": files or {"a.bin": "*"}}
        self.project.write({ANDROID: {"sources": [source]}})
        folder = self.project.root / "fetched"
        fetch_target(load_pins(self.project.pins).targets[ANDROID], self.store, folder)
        return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    def check_out(self, source):
        """The files of a build's source tree."""
        build = {"bazel": {"source": source, "label": "//:a"}, "output": "libA.so"}
        self.project.write({ANDROID: {"build": ["a"]}}, builds={"a": build})
        tree = self.project.root / "tree"
        tree.mkdir()
        pinned = load_pins(self.project.pins).targets[ANDROID].builds[0].source
        unpack_source(pinned, self.store, tree)
        return contents(tree)


def contents(tree):
    names = [name for name in files.names_under(tree) if not name.startswith(".git/")]
    return {name: (tree / name).read_bytes() for name in names}


@pytest.fixture
def upstream(project, server, monkeypatch):
    monkeypatch.setattr(http.time, "sleep", lambda _seconds: None)
    monkeypatch.setenv("NETRC", str(project.root / "netrc"))
    server.routes |= {BATCH: offer(f"{server.url}/object"), "/object": BODY}
    return Upstream(project, server)


def test_only_what_is_needed_is_fetched_once_and_a_damaged_cache_is_repaired(upstream, server):
    assert upstream.fetch() == upstream.fetch() == {"a.bin": BODY}
    assert [path for _, path, _ in server.requests] == [BATCH, "/object"]
    (upstream.store.folder / digest(BODY)).write_bytes(b"damaged")
    (upstream.store.folder / f"{digest(BODY)}.partial").write_bytes(b"of a killed run")
    for path in upstream.store.folder.glob("git-*/objects/*/*"):
        path.unlink()
    assert upstream.fetch() == {"a.bin": BODY}


def test_globs_links_and_plain_files_are_taken_as_from_an_archive(upstream):
    header = b"\xff oid sha256:\r\n"
    upstream.files |= {"c/a.h": header, "c/b.h": b"", "d/link": "../a.bin", "d/out": "../../x"}
    found = upstream.fetch({"c/*.h": "include/", "d/link": "copy.bin"})
    assert found == {"a.h": header, "b.h": b"", "copy.bin": BODY}
    with pytest.raises(BundlerError, match="d/out is a link to no file"):
        upstream.fetch({"d/out": "*"})
    with pytest.raises(BundlerError, match=r"has no member c/z\.h"):
        upstream.fetch({"c/z.h": "*"})


@pytest.mark.parametrize(
    ("answer", "kind", "words"),
    [
        (batch(error={"code": 404, "message": "No such"}), NotPublishedError, "404.*No such"),
        (batch(error={"code": 410, "message": "Removed"}), NotPublishedError, "410.*Removed"),
        (batch(error={"code": 422, "message": "Invalid"}), BundlerError, "422.*Invalid"),
        (batch(), BundlerError, "offers no download"),
        (offer("http://[bad"), BundlerError, "not a valid address"),
        (status(404), BundlerError, "HTTP 404"),
        (status(200, b"<html>"), BundlerError, "did not answer as a Git LFS server"),
        (status(200, b'{"objects": []}'), BundlerError, "out of its answer"),
        (status(200, b'{"objects": [], "transfer": "tus"}'), BundlerError, "transfer tus"),
        (status(403, b'{"message": "Quota"}', Content_Type=MEDIA_TYPE), BundlerError, "Quota"),
    ],
)
def test_a_refusal_names_the_file_and_the_cause(upstream, server, answer, kind, words):
    server.routes[BATCH] = answer
    with pytest.raises(kind, match=rf"(?s)a\.bin of upstream.*{words}") as raised:
        upstream.fetch()
    assert isinstance(raised.value, NotPublishedError) == (kind is NotPublishedError)


@pytest.mark.parametrize("answer", [BODY[::-1], BODY[:-1], endless], ids=["other", "short", "long"])
def test_wrong_bytes_are_not_kept(upstream, server, answer):
    server.routes["/object"] = answer
    with pytest.raises(BundlerError, match="other bytes than the pointer names"):
        upstream.fetch()
    assert not list(upstream.store.folder.glob(f"{digest(BODY)}*"))


@pytest.mark.parametrize(
    ("content", "words"),
    [(pointer(BODY, size=6000), "its pointer says 6000"), (pointer(BODY)[:70], "is damaged")],
    ids=["size", "cut"],
)
def test_a_wrong_pointer_is_refused(upstream, content, words):
    upstream.files["a.bin"] = content
    with pytest.raises(BundlerError, match=words):
        upstream.fetch()


@pytest.mark.parametrize(
    ("expiry", "tries"),
    [
        ({"expires_in": -1}, 0),
        ({"expires_at": "2016-11-10T15:29:07Z"}, 0),
        ({"expires_in": 60, "expires_at": "2016-11-10T15:29:07Z"}, 1),
        ({"expires_at": "0001-01-01T00:00:00Z"}, 1),
    ],
)
def test_an_expired_or_refused_action_is_asked_for_again(upstream, server, expiry, tries):
    stale = offer(f"{server.url}/stale", **expiry)
    server.routes |= {BATCH: [status(503), stale, server.routes[BATCH]], "/stale": status(403)}
    assert upstream.fetch() == {"a.bin": BODY}
    assert len(headers_at(server, "/stale")) == tries


def test_an_actions_headers_win_over_netrc_and_stay_with_their_host(upstream, server, project):
    (project.root / "netrc").write_text("machine 127.0.0.1 login me password secret\n")
    with serving() as storage:
        storage.routes["/object"] = BODY
        elsewhere = storage.url.replace("127.0.0.1", "localhost")
        header = {"Authorization": "RemoteAuth token", "X-Token": "token"}
        server.routes[BATCH] = offer(f"{server.url}/first", header=header)
        server.routes["/first"] = status(302, Location="/second")
        server.routes["/second"] = status(302, Location=f"{elsewhere}/object")
        assert upstream.fetch() == {"a.bin": BODY}
    assert headers_at(server, BATCH)[0]["Authorization"] == basic("me:secret")
    for path in ("/first", "/second"):
        assert header.items() <= headers_at(server, path)[0].items()
    assert not header.keys() & headers_at(storage, "/object")[0].keys()


def test_a_password_in_the_address_is_neither_shown_nor_passed_on(upstream, server, capfd):
    upstream.lfs_url = upstream.lfs_url.replace("//", "//me:secret@")
    with serving() as storage:
        storage.routes["/object"] = [status(503), b"wrong"]
        server.routes[BATCH] = [offer(f"{storage.url}/object?sig=secret"), server.routes[BATCH]]
        with pytest.raises(BundlerError, match="other bytes") as raised:
            upstream.fetch()
    assert [headers.get("Authorization") for _, _, headers in storage.requests] == [None, None]
    assert upstream.fetch() == {"a.bin": BODY}
    assert {headers["Authorization"] for _, _, headers in server.requests} == {basic("me:secret")}
    assert "secret" not in str(raised.value) + "".join(capfd.readouterr())


@pytest.mark.parametrize("code", [301, 302, 303, 307, 308])
def test_a_redirected_batch_request_stays_a_post_and_its_password_stays_with_its_host(
    upstream, server, code
):
    upstream.lfs_url = upstream.lfs_url.replace("//", "//me:secret@")
    with serving() as other:
        other.routes[BATCH] = server.routes[BATCH]
        server.routes[BATCH] = status(code, Location=f"{server.url}/moved")
        server.routes["/moved"] = status(code, Location=other.url + BATCH)
        assert upstream.fetch() == {"a.bin": BODY}
    assert headers_at(server, "/moved")[0]["Authorization"] == basic("me:secret")
    assert "Authorization" not in headers_at(other, BATCH)[0]


def test_a_batch_request_is_not_redirected_from_https_to_http(upstream, server, secure_server):
    secure_server.routes[BATCH] = status(307, Location=server.url + BATCH)
    upstream.lfs_url = f"https://me:secret@127.0.0.1:{secure_server.server_port}/lfs"
    with pytest.raises(BundlerError, match="redirects from https to http") as raised:
        upstream.fetch()
    assert not server.requests
    assert "secret" not in str(raised.value)


def test_the_commits_attributes_say_which_files_are_in_lfs_as_they_do_for_git_lfs(upstream):
    program("git-lfs")
    in_lfs = ["a.bin", "by macro.dat", "nested/deep/é.txt"]
    as_committed = ["sample-pointer.txt", "nested/unset.bin", "nested/other.bin"]
    upstream.files = dict.fromkeys(in_lfs + as_committed, pointer(BODY)) | {
        ".gitattributes": b"[attr]big filter=lfs -text\n*.bin filter=lfs\n*.dat big\n",
        "nested/.gitattributes": b"*.txt big\nunset.bin -filter\nother.bin filter=other\n",
        "no pointer.bin": b"plain",
        "cut-pointer.txt": pointer(BODY)[:70],
    }
    tree = upstream.check_out(upstream.source())
    assert {name for name in tree if tree[name] == BODY} == set(in_lfs)
    upstream.git("clone", "-qc", "filter.lfs.process=git-lfs filter-process", ".", "../clone")
    assert tree == contents(upstream.project.root / "clone")
    taken = upstream.fetch({"sample-pointer.txt": "*", "by macro.dat": "b.dat"})
    assert taken == {"sample-pointer.txt": pointer(BODY), "b.dat": BODY}


@pytest.mark.parametrize(
    "variables",
    [
        {"HOME": "{}"},
        {"XDG_CONFIG_HOME": "{}/.config"},
        {"GIT_CONFIG_GLOBAL": "{}/.gitconfig"},
        {"GIT_CONFIG_SYSTEM": "{}/.gitconfig"},
        {"GIT_CONFIG_PARAMETERS": "'include.path={}/.gitconfig'"},
        {"GIT_DEFAULT_HASH": "sha256", "GIT_LITERAL_PATHSPECS": "1", "GIT_CONFIG": "{}/.gitconfig"},
        {"GIT_DIR": "{}", "GIT_COMMON_DIR": "{}", "GIT_WORK_TREE": "{}", "GIT_NAMESPACE": "other"},
        {"GIT_OBJECT_DIRECTORY": "{}", "GIT_QUARANTINE_PATH": "{}"},
    ],
    ids=" ".join,
)
def test_the_users_settings_change_nothing_but_the_way_to_the_remote(
    upstream, tmp_path, monkeypatch, variables
):
    upstream.files |= {"a.txt": b"$Id$\n", "sample.txt": pointer(BODY), "link": "a.txt"}
    del upstream.files["unused.bin"]
    source, home = upstream.source(), tmp_path / "home"
    expected = contents(upstream.folder) | {"a.bin": BODY}
    settings = f"""
        [core]
        autocrlf = true
        symlinks = false
        attributesFile = {home}/.config/git/attributes
        hooksPath = {home}/hooks
        [init]
        defaultObjectFormat = sha256
        templateDir = {home}
        [url "{upstream.folder}"]
        insteadOf = alias
    """
    for name in (".gitconfig", ".config/git/config"):
        files.write(home / name, settings.encode())
    files.write(home / ".config/git/attributes", b"*.txt ident eol=crlf filter=lfs\n")
    for hook in ("reference-transaction", "post-index-change"):
        files.write(home / "hooks" / hook, f"#!/bin/sh\ntouch {home}/ran\n".encode())
        (home / "hooks" / hook).chmod(0o755)
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(home))
    if len(variables) == 1:  # It leads to the settings.
        source["git"] = "alias"
    before = files.names_under(home)
    assert upstream.check_out(source) == expected
    assert files.names_under(home) == before


def test_a_build_gets_its_targets_files_in_the_fetch_step(upstream, server, project):
    ours, theirs = "prebuilt/android_arm64/libA.so", "prebuilt/ios_sim_arm64/libA.so"
    upstream.files |= {ours: pointer(BODY), theirs: pointer(b"for iOS")}
    bazel = {"source": upstream.source(), "label": "//:a", "overlay": {"unused.bin": "mine.bin"}}
    project.write({ANDROID: {"build": ["a"]}}, builds={"a": {"bazel": bazel, "output": "libA.so"}})
    entry = load_pins(project.pins).targets[ANDROID]
    fetch_target(entry, upstream.store, project.root / "fetched")
    server.routes.clear()
    tree, source = project.root / "tree", entry.builds[0].source
    tree.mkdir()
    unpack_source(source, upstream.store, tree)
    assert (tree / ours).read_bytes() == (tree / "a.bin").read_bytes() == BODY
    assert (tree / theirs).read_bytes() == pointer(b"for iOS")


@pytest.mark.parametrize(
    ("folder", "targets"),
    [
        ("prebuilt/android_arm64", ["android-arm64"]),
        ("prebuilt/linux_x86_64", ["linux-x86_64"]),
        ("lib/linux-aarch64", ["linux-arm64"]),
        ("lib/android", ["android-arm64", "android-x86_64"]),
        ("prebuilt/macos_arm64", []),
        ("prebuilt/windows_x86_64", []),
        ("linux_tools/testdata", list(TARGETS)),
    ],
)
def test_the_targets_that_a_folder_is_for(folder, targets):
    for name, target in TARGETS.items():
        assert is_for_another_platform(f"{folder}/file", target) == (name not in targets)


@pytest.mark.parametrize(
    "remote",
    [
        "https://example.invalid/a/b",
        "https://example.invalid/a/b.git/",
        "git@example.invalid:a/b.git",
        "ssh://git@example.invalid:2222/a/b.git",
    ],
)
def test_the_server_is_derived_from_the_remote(remote):
    assert lfs.default_for(remote) == "https://example.invalid/a/b.git/info/lfs"


def test_a_remote_over_http_has_its_server_beside_it(upstream, server, project):
    """git reads a repository from any web server that serves its files."""
    upstream.lfs_url = ""
    source = {**upstream.source(), "git": f"{server.url}/repo.git", "files": {"a.bin": "*"}}
    upstream.git("update-server-info")
    for path in (upstream.folder / ".git").rglob("*"):
        if path.is_file():
            name = path.relative_to(upstream.folder / ".git")
            server.routes[f"/repo.git/{name}"] = path.read_bytes()
    server.routes["/repo.git/info/lfs/objects/batch"] = server.routes.pop(BATCH)
    project.write({ANDROID: {"sources": [source]}})
    fetch_target(load_pins(project.pins).targets[ANDROID], upstream.store, project.root / "out")
    assert (project.root / "out" / "a.bin").read_bytes() == BODY


def test_a_file_over_the_limit_is_not_asked_for(upstream, server, monkeypatch):
    upstream.files["a.bin"] = pointer(BODY, size=10**6 + 1)
    monkeypatch.setenv("LITERT_BUNDLER_MAX_BYTES", str(10**6))
    with pytest.raises(BundlerError, match="larger than 1000000 bytes"):
        upstream.fetch()
    assert not server.requests


def test_a_cached_commit_that_lacks_one_of_its_files_is_fetched_again(upstream):
    upstream.files["b.txt"] = b"plain"
    upstream.fetch()
    blob = hashlib.sha1(b"blob 5\0plain").hexdigest()
    [path] = upstream.store.folder.glob(f"git-*/objects/{blob[:2]}/{blob[2:]}")
    path.unlink()
    assert upstream.fetch({"b.txt": "*"})["b.txt"] == b"plain"
