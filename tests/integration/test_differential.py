"""Our verdict on random Linux bundles must be the real loader's."""

import random
from dataclasses import replace

import pytest
from elfkit import HOST, dlopen, needs_linux
from litert_bundler.loader.bundle import read_bundle
from litert_bundler.targets import TARGETS
from litert_bundler.verify import Tools, verify_bundle
from random_bundles import random_bundle


@needs_linux
@pytest.mark.parametrize(
    "batch", [0, 1, *(pytest.param(n, marks=pytest.mark.slow) for n in (2, 3))]
)
def test_the_verdict_equals_dlopens(tmp_path, batch):
    verdicts = []
    for seed in range(15 * batch, 15 * batch + 15):
        folder = random_bundle(random.Random(seed), tmp_path / str(seed), HOST)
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
