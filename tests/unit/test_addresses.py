import pytest
from litert_bundler.addresses import public_address, public_remote, redact


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("https://host/a.txt", "https://host/a.txt"),
        ("https://host:8443/SECRET/v1/a.txt", "https://host:8443/.../a.txt"),
        ("https://host/SECRET/", "https://host/.../"),
        ("https://host/a.txt#SECRET", "https://host/a.txt"),
        ("https://host/a.txt;session=SECRET", "https://host/a.txt"),
        ("https://host/a.txt?name*=UTF-8''a.txt&signature=SECRET/x", "https://host/a.txt"),
        ("https://SECRET@[::1]:80/a.txt", "https://[::1]:80/a.txt"),
        ("https://me:SEC@RET@host/a.txt", "https://host/a.txt"),
        ("https://me:SEC/RET@host/a.txt", "https://..."),
        ("HTTPS://SECRET@GitHub.com/a/b/v1/c.zip?SECRET", "https://github.com/a/b/v1/c.zip"),
        ("https://github.com.example.org/SECRET/c.zip", "https://github.com.example.org/.../c.zip"),
        ("https://host/a?next=https://other&token=SECRET", "https://host/a"),
        ("file:///home/SECRET/repo", "file:///.../repo"),
    ],
)
def test_an_address_is_shown_alike_alone_and_in_text(address, shown):
    assert public_address(address).lower() == shown
    text = redact(f"GET '{address}', which failed")
    assert text.lower() == f"get '{shown}', which failed"
    assert redact(text) == text


@pytest.mark.parametrize(
    ("remote", "shown"),
    [
        ("git@github.com:a/b.git", "ssh://github.com/a/b.git"),
        ("SECRET@host:SECRET/b.git", "ssh://host/.../b.git"),
        ("/home/SECRET/b/", "b"),
        ("../b", "../b"),
    ],
)
def test_each_way_to_name_a_repository(remote, shown):
    assert public_remote(remote) == shown


@pytest.mark.parametrize(
    "line",
    [
        "Max retries exceeded with url: /SECRET/simple/a/ (Caused by",
        "  'build' options: --remote_header=Authorization=Bearer SECRET",
    ],
)
def test_what_pip_and_bazel_print_outside_an_address(line):
    assert "SECRET" not in redact(line)
    assert redact(line).startswith(line[:20])


@pytest.mark.parametrize(
    "text",
    [
        "PROXY=https://host/,https://SECRET@other",
        "https://huggingface.co/a/b,https://SECRET@other",
        '{"a":"https://host/a","b":"https://SECRET@other","error":"a/b is full"}',
    ],
)
def test_addresses_in_one_word_are_told_apart(text):
    assert redact(text) == text.replace("SECRET@", "")
