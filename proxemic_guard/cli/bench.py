import os
import platform
from argparse import ArgumentParser, Namespace
from pathlib import Path

from proxemic_guard.cli import options

_MEASURES = ("frames", "stops", "arbiter", "start", "replay", "vlm")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--only", nargs="+", choices=_MEASURES, default=_MEASURES, help="which measures")
    parser.add_argument(
        "--trials", type=options.within(3, 300, int), default=30, help="stops for each row; the rest scale with it (30)"
    )
    parser.add_argument(
        "--peer", metavar="COMMAND", help="times a peer on the picture whose path is appended, as bench/yolo11n.py does"
    )
    parser.add_argument("--picture", type=Path, help="a picture of your own, timed beside the shipped ones")
    options.add_out(parser, options.unused("out/bench"))
    options.add_settings(parser)


def run(arguments: Namespace) -> None:
    from tqdm import tqdm

    from proxemic_guard.bench.measures import Bench
    from proxemic_guard.models import store
    from proxemic_guard.scoring.report import Report, claim, table

    setup, out = options.setup(arguments), claim(arguments.out, arguments.overwrite)
    store.fetch_all(setup.settings)
    bench, rows = Bench(setup.guard, arguments.trials, arguments.peer, arguments.picture), {}
    for name in tqdm([name for name in arguments.only if name != "vlm" or setup.settings.vlm.enabled], unit="measure"):
        rows.update(getattr(bench, name)())
    machine = f"{len(os.sched_getaffinity(0))} cores, {platform.machine()}, Python {platform.python_version()}"
    metrics = {"kind": "bench", "runs": [setup.describe() | {"mode": "live"}], "machine": machine, "measures": rows}
    text = f"{machine}. The ratio is ours over the baseline: lower is faster."
    report = Report(
        "Timings", metrics, [table("Measures", ({"measure": name, **row} for name, row in rows.items()), text)]
    )
    report.write(out)
    options.show(report, out)
