"""`gpu`: runs the Vulkan gate on this host."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from ...findings import render
from ...gpu.gate import SoftwareGpuError, decide, probe
from ...host import log


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--backend", choices=("gpu", "auto", "cpu"), default="gpu")
    parser.add_argument("--json", action="store_true", help="print the decision as JSON")


def run(options: Namespace) -> int:
    try:
        decision = decide(options.backend, probe)
    except SoftwareGpuError as error:
        decision = error.decision
    if options.json:
        print(json.dumps(asdict(decision) | {"refused": decision.refused}, indent=2))
    else:
        rows = [("device:", device.name, device.type) for device in decision.devices]
        log.result(render.table_text(rows))
        log.result(f"backend: {decision.backend or 'refused'}\n{decision.message}")
    return 1 if decision.refused else 0
