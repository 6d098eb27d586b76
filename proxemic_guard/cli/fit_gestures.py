import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from proxemic_guard.errors import UserError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("annotations", type=Path, help="a folder of HaGRID's <class>.json files")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="for gesture.classifier_file")


def run(arguments: Namespace) -> None:
    from proxemic_guard.models.hand_classifier import fit

    if arguments.out.exists():
        raise UserError(f"{arguments.out} exists already; choose another --out")
    print("Recall on people left out of a trial fit:", json.dumps(fit(arguments.annotations, arguments.out)))
