from argparse import ArgumentParser, Namespace
from pathlib import Path

from proxemic_guard.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("runs", nargs=2, type=Path, metavar="RUN", help="a folder of results, or its metrics.json")
    parser.add_argument("--out", type=Path, metavar="DIR", help="also write a report here")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results in it")


def run(arguments: Namespace) -> None:
    from proxemic_guard.scoring.compare import compare
    from proxemic_guard.scoring.report import claim

    report = compare(*arguments.runs)
    if arguments.out:
        inputs = [run / "metrics.json" if run.is_dir() else run for run in arguments.runs]
        report.write(claim(arguments.out, arguments.overwrite, inputs))
        options.show(report, arguments.out)
    else:
        print(report.summary())
