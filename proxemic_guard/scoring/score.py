"""Runs one benchmark for one or more systems, and writes its results."""

import importlib
import json
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from proxemic_guard import stored
from proxemic_guard.errors import UserError
from proxemic_guard.replay.record import Setup
from proxemic_guard.scoring import gesture, judge
from proxemic_guard.scoring.jobs import Journal, Task
from proxemic_guard.scoring.labels import Unit
from proxemic_guard.scoring.report import Report, Section, table
from proxemic_guard.scoring.stats import Row

_WORST = 8


def answerable(units: Sequence[Unit], question: str, setup: Setup, notes: list[str]) -> list[Unit]:
    """The units, with only those labels that know the answer."""
    settings = setup.settings
    kept = [replace(u, labels=tuple(one for one in u.labels if one.answer(question, settings))) for u in units]
    if not any(unit.labels for unit in kept):
        raise UserError(f"no item has a `{question}`{' or a `distance_m`' * (question == 'level')}")
    if left := sum(len(unit.labels) for unit in units) - sum(len(unit.labels) for unit in kept):
        notes.append(f"{left} items have no `{question}`, and are left out")
    return [unit for unit in kept if unit.labels]


@dataclass
class Scoring:
    kind: str
    units: list[Unit]
    setups: Mapping[str, Setup]
    depth: bool
    out: Path
    notes: list[str]

    def __post_init__(self) -> None:
        self._benchmark = importlib.import_module(f"{__package__}.{self.kind}")
        self._tasks: list[Task] = []
        self._judged: dict[str, range] = {}
        self._worded: dict[str, dict[tuple[str, str], int]] = {}
        for name, setup in self.setups.items():
            units, first, zero_shot = self.units, len(self._tasks), setup.settings.gesture.action_by == "vlm"
            if zero_shot and self.kind == "gesture":
                units = [_in_scenario(unit, scenario) for unit in units for scenario in gesture.answer_key()]
            self._tasks += [(judge.judge, (setup, unit, self._benchmark.QUESTION, self.depth)) for unit in units]
            self._judged[name], self._worded[name] = range(first, len(self._tasks)), {}
            for cell, text in gesture.ablations(setup.settings).items() if zero_shot and self.kind == "gesture" else ():
                self._worded[name][cell] = len(self._tasks)
                self._tasks.append((judge.ask_in_words, (setup, text)))
        self._journal = Journal(self.out, self._tasks)

    def run(self, pool: Executor, width: int) -> Report:
        self._journal.run(pool, width)
        benchmark, results, details, unreadable = self._benchmark, {}, [], []
        baselines: dict[str, Any] = {}
        with (self.out / "items.jsonl").open("w") as lines:
            for name, setup in self.setups.items():
                rows, pictured = [], []
                for index in self._judged[name]:
                    for place, row in enumerate(self._journal[index]):
                        if row.pop("picture", None) is not None:
                            pictured.append((benchmark.severity(row), index, place))
                        lines.write(json.dumps({"system": name, **row}) + "\n")
                        unreadable.append({"system": name, **row}) if "error" in row else rows.append(row)
                if not rows:
                    self._journal.discard()
                    raise UserError(
                        f"no item could be read; the first, {unreadable[-1]['source']}: {unreadable[-1]['error']}"
                    )
                for title, result in benchmark.systems(name, rows, self._context(name, setup)).items():
                    results[title] = result
                    details += benchmark.sections(title, result, rows)
                details += self._worst(name, pictured)
                baselines = baselines or benchmark.baselines(rows)
        if unreadable:
            self.notes.append(
                f"{len(unreadable)} could not be read; the report lists them, from {unreadable[0]['source']}"
            )
        summary = [
            {"system": name, **{key: one.get(key) for key in benchmark.COLUMNS}}
            for name, one in (results | baselines).items()
        ]
        published = table(
            "Published, on other data",
            benchmark.PUBLISHED,
            f"From {benchmark.SOURCE}. Not comparable with the rows above.",
        )
        metrics = {
            "kind": self.kind,
            "runs": [{"name": name, **setup.describe()} for name, setup in self.setups.items()],
            "systems": results,
            "baselines": baselines,
            "unreadable": unreadable,
        }
        sections = [table("Results", summary), published, table("Unreadable", unreadable), *details]
        report = Report(f"Score: {self.kind}", metrics, sections, self.notes)
        report.write(self.out)
        self._journal.discard()
        return report

    def _context(self, name: str, setup: Setup) -> Any:
        if self.kind == "hazard":
            return {one.question: one.threshold for one in stored.load_calibrations(setup.settings)}
        return {cell: self._journal[index] for cell, index in self._worded[name].items()}

    def _worst(self, name: str, pictured: list[tuple[float, int, int]]) -> list[Section]:
        sections = []
        for title, sign in (("misses", 1), ("false alarms", -1)):
            worst = sorted((one for one in pictured if one[0] * sign > 0), key=lambda one: -abs(one[0]))[:_WORST]
            rows: list[Row] = [self._journal[index][place] for _, index, place in worst]
            pictures = [(row["picture"], f"{Path(row['source']).name}: {self._benchmark.caption(row)}") for row in rows]
            sections.append(Section(f"{name}: worst {title}", pictures=pictures))
        return sections


def _in_scenario(unit: Unit, scenario: str) -> Unit:
    labels = tuple(label.model_copy(update={"scenario": scenario}) for label in unit.labels)
    return Unit(unit.source, labels, unit.settings | {"scenario": scenario})


def shortfalls(report: Report, bars: Sequence[str]) -> list[str]:
    """`0.9` is a bar for the headline figure, and `high_recall=0.98` for another; both for the last system."""
    name, result = list(report.metrics["systems"].items())[-1]
    headline, found = importlib.import_module(f"{__package__}.{report.metrics['kind']}").HEADLINE, []
    if bars and (unreadable := report.metrics["unreadable"]):
        found.append(f"{len(unreadable)} items could not be read")
    for bar in bars:
        metric, _, least = bar.rpartition("=")
        value = result.get(metric or headline)
        if not isinstance(value, int | float) or value < float(least):
            found.append(
                f"{metric or headline} of {name} is {'not measured' if value is None else value}, under {least}"
            )
    return found
