"""Our ceilings for symbol versions, against the policy file that auditwheel ships."""

import json
from importlib.resources import files

import pytest
from litert_bundler.loader.linux import Linux
from litert_bundler.loader.manylinux import NEWER_THAN_KNOWN, POLICY_LIBRARIES, version_since
from litert_bundler.targets import TARGETS

OLDEST = (2, 17)
# CentOS 7 added this version to its glibc 2.17 for arm64. No release of glibc 2.17 has it.
BACKPORTED = {("aarch64", "GLIBC_2.18"): (2, 18)}


def first_policies(cpu):
    """The glibc of the oldest policy that allows each symbol version."""
    text = files("auditwheel").joinpath("policy", "manylinux-policy.json").read_text()
    first = {}
    for policy in json.loads(text):
        for family, numbers in policy["symbol_versions"].get(cpu, {}).items():
            glibc = tuple(map(int, policy["name"].split("_")[1:]))
            for number in numbers:
                name = f"{family}_{number}"
                first[name] = min(glibc, first.get(name, glibc))
    return first


@pytest.mark.parametrize("cpu", ["x86_64", "aarch64"])
def test_each_version_needs_the_glibc_of_its_oldest_policy(cpu):
    ours, theirs = {}, {}
    for name, glibc in first_policies(cpu).items():
        if name.startswith("GLIBC_2") and glibc > OLDEST:
            # There is no policy for most releases of glibc, so our table may be the more exact.
            assert OLDEST < version_since(name, cpu) <= glibc
            continue
        ours[name] = max(version_since(name, cpu), OLDEST)
        theirs[name] = BACKPORTED.get((cpu, name), max(glibc, OLDEST))
    assert ours == theirs
    families = {name.partition("_")[0] for name in theirs}
    assert families == {"GLIBC", "GLIBCXX", "CXXABI", "GCC", "LIBATOMIC", "ZLIB"}


@pytest.mark.parametrize("name", ["ZLIB_1.3.2", "LIBATOMIC_1.3", "GLIBCXX_3.4.99", "GCC_99.0.0"])
def test_a_version_beyond_every_policy_is_too_new(name):
    assert version_since(name, "x86_64") == version_since(name, "aarch64") == NEWER_THAN_KNOWN


def test_the_policy_libraries_are_those_that_a_distribution_may_lack():
    text = files("auditwheel").joinpath("policy", "manylinux-policy.json").read_text()
    allowed = set()
    for policy in json.loads(text):
        allowed.update(policy["lib_whitelist"])
    system = Linux(TARGETS["linux-x86_64"])
    assert {name for name in allowed if not system.has(name)} == set(POLICY_LIBRARIES)
