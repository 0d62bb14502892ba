"""Our verdict on random Linux bundles must be the real loader's."""

import random
from dataclasses import replace

import pytest
from elfkit import HOST, build, dlopen, needs_linux
from litert_bundler.loader.bundle import read_bundle
from litert_bundler.targets import TARGETS
from litert_bundler.verify import Tools, verify_bundle

SEARCH_PATHS = [["-rpath", "$ORIGIN"]] * 6 + [
    ["--disable-new-dtags", "-rpath", "$ORIGIN"],
    ["-rpath", "${ORIGIN}/."],
    ["-rpath", "$ORIGIN/../bundle"],
    ["-rpath", "$ORIGIN/elsewhere"],
    [],
]


def random_imports(rng, number, earlier):
    """The dependencies of library `number`, and code that uses some of the earlier libraries."""
    needs, code = [], ""
    for other, path in enumerate(earlier):
        used = rng.random() < 0.7
        if rng.random() < (0.85 if used else 0.3):
            needs.append(path)
        for declaration, use in (
            (f"int f{other}(void)", f"f{other}()"),
            (f"int d{other}", f"d{other}"),
        ):
            if used and rng.random() < 0.7:
                weak = "__attribute__((weak))" if rng.random() < 0.25 else ""
                code += f"extern {weak} {declaration};\n"
                code += f"int use_{use[:2]}_{number}(void) {{ return {use}; }}\n"
    return needs, code


def random_bundle(rng, root):
    """Each library is linked against earlier ones as they once were. What ships may differ."""
    linked_against = []
    for number in range(rng.randint(2, 4)):
        name = f"lib{number}.so"
        needs, imports = random_imports(rng, number, linked_against)
        exports = [f"int f{number}(void) {{ return 1; }}", f"int d{number} = 1;"]
        version = rng.choice([None, "V1 { global: *; };"])
        linked_against.append(build(root / "then" / name, "".join(exports), HOST, versions=version))
        change = rng.random()
        if change < 0.08:
            exports.pop(rng.randrange(2))
        elif change < 0.35:
            version = rng.choice(
                [
                    None,
                    "V1 { global: *; };",
                    "V2 { global: *; };",
                    f"V1 {{ global: f{number}; }};",
                    "V1 { }; V2 { global: *; };",
                ]
            )
        elif change < 0.45:  # the function survives only as a version that is not the default
            old = rng.choice(["V1", "V2"])
            exports[0] = (
                f"int old{number}(void) {{ return 1; }} "
                f'asm(".symver old{number}, f{number}@{old}");'
            )
            version = f"V1 {{ global: d{number}; }}; V2 {{ }};"
        elif change < 0.49:
            continue
        build(
            root / "bundle" / name,
            "".join(exports) + imports,
            HOST,
            needs=needs,
            link=rng.choice(SEARCH_PATHS),
            versions=version,
        )
    (root / "bundle").mkdir(exist_ok=True)
    return root / "bundle"


@needs_linux
@pytest.mark.parametrize(
    "batch", [0, 1, *(pytest.param(n, marks=pytest.mark.slow) for n in (2, 3))]
)
def test_the_verdict_equals_dlopens(tmp_path, batch):
    verdicts = []
    for seed in range(15 * batch, 15 * batch + 15):
        folder = random_bundle(random.Random(seed), tmp_path / str(seed))
        report = verify_bundle(
            read_bundle(folder, replace(TARGETS[HOST], floor=None)), Tools.find()
        )
        refusals = {
            path.name: outcome.stderr
            for path in folder.iterdir()
            if (outcome := dlopen(path)).returncode
        }
        assert report.ok == (not refusals), (seed, report.findings, refusals)
        assert {finding.file for finding in report.findings} <= refusals.keys(), seed
        verdicts.append(report.ok)
    assert 2 <= sum(verdicts) <= 13  # the generator makes both kinds
