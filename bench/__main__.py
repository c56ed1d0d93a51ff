"""Check FlashCore's operations, then time them beside every peer that is installed.

A whole run is saved in bench/results/, and rewrites the tables of docs/performance.md and the chart docs/speed.svg.
A run with --classes, --peers, --match, --cudnn or --json changes none of them. FLASHCORE_KERNEL forces a kernel family.
"""

import argparse
import contextlib
import functools
import os
import sys
import time
import warnings
from importlib import metadata
from pathlib import Path

import torch

import flashcore

from . import report
from .cases import all_cases
from .contenders import OURS, TITLES
from .gradients import gradient_cases
from .measure import AnyCase, Row, measure
from .others import other_cases
from .workers import Worker, measure_all

BEYOND_TARGETS = ("packed", "linearity", "models", "backward-other", "product-other")
MOST_GPU_WORKERS = 8


def _names(text: str) -> list[str]:
    return [name for name in text.split(",") if name]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cuda" if torch.cuda.device_count() else "cpu")
    parser.add_argument("--classes", type=_names, help=f"with commas; 'targets' is all but {', '.join(BEYOND_TARGETS)}")
    parser.add_argument("--match", default="", help="only the problems whose description contains this")
    parser.add_argument("--peers", type=_names, help=f"with commas, of {', '.join(TITLES)}; '' for none")
    parser.add_argument("--cudnn", action="store_true", help="run FlashCore on its cudnn device")
    parser.add_argument("--rounds", type=int, default=7, help="samples of each contender (default 7)")
    parser.add_argument("--timeout", type=float, default=120, help="seconds before a row is given up (default 120)")
    parser.add_argument("--seed", type=int, default=0, help="for the inputs and the shapes drawn from models")
    parser.add_argument("--json", type=Path, help="where to save the run")
    parser.add_argument("--list", action="store_true", help="list the problems and stop")
    parser.add_argument("--publish", action="store_true", help="only rewrite the tables and chart from bench/results/")
    return parser


def _select(parser: argparse.ArgumentParser, options: argparse.Namespace) -> list[AnyCase]:
    machine = options.device.type == "cuda", torch.get_num_threads()
    cases: list[AnyCase] = [*all_cases(*machine, options.seed), *gradient_cases(machine[0]), *other_cases(*machine)]
    classes = list(dict.fromkeys(case.name for case in cases))
    for flag, given, known in ("--classes", options.classes, [*classes, "targets"]), ("--peers", options.peers, TITLES):
        if unknown := [name for name in given or () if name not in known]:
            parser.error(f"{flag} names {', '.join(unknown)}; some of {', '.join(known)} are needed")
    if options.rounds < 1:
        parser.error(f"--rounds is {options.rounds}; 1 or more is needed")
    chosen = set(options.classes or classes)
    if "targets" in chosen:
        chosen |= set(classes) - set(BEYOND_TARGETS)
    return [case for case in cases if case.name in chosen and options.match in case.label]


def _describe(device: torch.device, seed: int) -> report.Run:
    software = [f"PyTorch {torch.__version__}"]
    if device.type == "cuda":
        machine = torch.cuda.get_device_name(device)
        software.append(f"cuDNN {torch.backends.cudnn.version()}")
    else:
        cpu = flashcore.devices()[0]
        machine = f"{cpu.hardware}, {cpu.units} cores, {cpu.kernels[0]}"
        for title, package in ("ONNX Runtime", "onnxruntime"), ("NumPy", "numpy"):
            with contextlib.suppress(metadata.PackageNotFoundError):
                software.append(f"{title} {metadata.version(package)}")
    if forced := os.environ.get("FLASHCORE_KERNEL"):
        machine += f", {forced} forced"
    return report.Run(machine, ", ".join(software), seed, [])


def _measure(options: argparse.Namespace, case: AnyCase, rounds: int) -> Row:
    torch.manual_seed(options.seed)
    return measure(case, options.device, options.peers, rounds, options.cudnn)


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    cases = _select(parser, options)
    if options.list:
        print("\n".join(f"{case.name:13} {case.label}" for case in cases))
        return 0
    if options.publish:
        report.publish()
        return 0

    warnings.simplefilter("ignore", UserWarning)  # PyTorch's reasons why a back end does not apply
    # A pool of compilers takes longer to start than one kernel takes to compile.
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    start = time.monotonic()
    count = min(len(cases), torch.get_num_threads(), MOST_GPU_WORKERS) if options.device.type == "cuda" else 1
    workers = [Worker(options.device) for _ in range(max(count, 1))]
    run: report.Run = workers[0].begin(_describe, options.device, options.seed).finish(options.timeout)
    print(f"{run.machine}; {run.software}", flush=True)
    for row in measure_all(workers, functools.partial(_measure, options), cases, options.rounds, options.timeout):
        run.rows.append(row)
        print(f"{time.monotonic() - start:3.0f}s {report.line(row)}", flush=True)
        if options.json:
            run.save(options.json)
    print("\n".join(report.summary(run)))
    if not (options.json or options.classes or options.match or options.cudnn) and options.peers is None:
        run.save(run.usual_path)
        report.publish()
    return int(any(OURS in row.failures for row in run.rows))


if __name__ == "__main__":
    sys.exit(main())
