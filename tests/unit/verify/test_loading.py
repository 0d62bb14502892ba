"""What `load-failed` owes to opening libraries from a C program."""

from dataclasses import replace

import pytest
from elfkit import HOST, build, calling, needs_linux, stub
from litert_bundler.elf.library import read_library
from litert_bundler.errors import BundlerError
from litert_bundler.findings import Finding
from litert_bundler.loader.resolver import Resolver
from litert_bundler.smoke.runner import build_runner
from litert_bundler.targets import TARGETS
from litert_bundler.verify.loading import check_loading

pytestmark = needs_linux


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("runner")


def results_of(path, cache):
    target = replace(TARGETS[HOST], floor=None)
    return list(check_loading(Resolver([read_library(path)], target), cache))


def test_libm_does_not_serve_a_library_that_never_asked_for_it(tmp_path, cache):
    (finding,) = results_of(build(tmp_path / "libv.so", calling("sqrtf"), HOST), cache)
    assert type(finding) is Finding
    assert finding.message == "dlopen failed: libv.so: undefined symbol: sqrtf"

    libm = stub(tmp_path / "stubs", "libm.so.6", "sqrtf", HOST)
    assert results_of(build(tmp_path / "libv.so", calling("sqrtf"), HOST, needs=[libm]), None) == []


@pytest.mark.parametrize("content", [b"", b"#!/bin/sh\nexit 127\n"])
def test_a_runner_that_cannot_start_is_our_error_and_no_finding(tmp_path, monkeypatch, content):
    monkeypatch.delenv("ZIG_GLOBAL_CACHE_DIR")  # The other tests share the runner in there.
    build_runner(TARGETS[HOST], tmp_path / "cache").write_bytes(content)
    with pytest.raises(BundlerError, match=f"The runner .*runner-{HOST}"):
        results_of(build(tmp_path / "libv.so", target=HOST), tmp_path / "cache")
