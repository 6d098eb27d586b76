"""Two runs, side by side."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from proxemic_guard.errors import UserError
from proxemic_guard.replay.record import FORMAT
from proxemic_guard.scoring.report import Report, table

_BODY = {"replay": "sources", "simulate": "scenarios", "bench": "measures"}


def load(path: Path) -> dict[str, Any]:
    file = path / "metrics.json" if path.is_dir() else path
    try:
        metrics = dict(json.loads(file.read_bytes()))
        if metrics["version"] > FORMAT:
            raise UserError(f"{file} is from a newer proxemic_guard; upgrade to read it")
        metrics[_BODY.get(metrics["kind"], "systems")]
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{file} is not a metrics.json of proxemic_guard") from None
    return metrics


def _numbers(tree: Any, path: str = "") -> Iterator[tuple[str, float]]:
    if isinstance(tree, dict):
        for key, value in tree.items():
            yield from _numbers(value, f"{path} / {key}" if path else key)
    elif isinstance(tree, int | float):
        yield path, tree


def compare(first: Path, second: Path) -> Report:
    runs = load(first), load(second)
    if runs[0]["kind"] != runs[1]["kind"]:
        raise UserError(
            f"{first} is a {runs[0]['kind']} run and {second} a {runs[1]['kind']} run; they share no figures"
        )
    bodies = [run[_BODY.get(run["kind"], "systems")] for run in runs]
    bodies = [
        {f"source {i + 1}": one for i, one in enumerate(body)} if isinstance(body, list) else body for body in bodies
    ]
    if all(len(body) == 1 for body in bodies):
        bodies = [
            {" against ".join(dict.fromkeys(name for one in bodies for name in one)): next(iter(body.values()))}
            for body in bodies
        ]
    a, b = (dict(_numbers(body)) for body in bodies)
    rows = [
        {
            "figure": name,
            "A": a.get(name),
            "B": b.get(name),
            "change": b[name] - a[name] if name in a and name in b else None,
        }
        for name in a | b
    ]
    described = [
        one | {"name": f"{side} ({path}) {one.get('name', '')}".strip()}
        for side, path, run in zip("AB", (first, second), runs, strict=True)
        for one in run["runs"]
    ]
    main = [row for row in rows if str(row["figure"]).count(" / ") == 1]
    sections = [table("Main figures", main), table("All other figures", (row for row in rows if row not in main))]
    return Report("Comparison", {"kind": "compare", "runs": described, "figures": rows}, sections)
