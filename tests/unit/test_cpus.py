import pytest
from litert_bundler import targets
from litert_bundler.targets import TARGETS


@pytest.mark.parametrize(
    ("target", "features", "short"),
    [
        ("linux-x86_64", "mmx sse sse2", ""),
        ("linux-x86_64", "aes avx cmpxchg16b mmx pclmul popcnt sse3 sse4.2 ssse3", "aes avx"),
        ("linux-x86_64", "sse4.2 cmpxchg16b", "x86-64-v2"),
        ("linux-x86_64", "avx2 bmi2 f16c fma lzcnt movbe", "x86-64-v3"),
        ("linux-x86_64", "avx avx2 fma novelty", "avx2 fma novelty"),
        ("android-x86_64", "sse4.2 popcnt x86-64-v2", ""),
        ("linux-arm64", "aes crc dotprod fp16 lse rcpc rdm sha2", "aes dotprod fp16 rcpc sha2"),
        ("android-arm64", "neon lse", "lse"),
    ],
)
def test_the_short_form(target, features, short):
    assert targets.short_form(features.split(), TARGETS[target]) == short.split()


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
def test_the_short_form_loses_nothing_and_has_only_valid_names(target):
    names = targets.feature_names(target)
    for features in [names, *([name] for name in names)]:
        everything = targets.guaranteed(features, target)
        assert everything <= set(names)
        assert targets.guaranteed(targets.short_form(features, target), target) == everything
