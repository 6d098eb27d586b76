"""Intervals, confusion matrices and worst cases, shared by the three benchmarks."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from scipy.stats import binomtest
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from proxemic_guard.core.values import Array
from proxemic_guard.scoring import report
from proxemic_guard.scoring.labels import Label
from proxemic_guard.scoring.report import Section

Row = dict[str, Any]
K = TypeVar("K", bound=Hashable)
_MOST_SLICES = 30


def share(hits: Iterable[object]) -> float | None:
    found = list(map(bool, hits))
    return sum(found) / len(found) if found else None


def interval(hits: Iterable[object]) -> list[float] | None:
    """Wilson's, at 95%."""
    found = list(map(bool, hits))
    return list(map(float, binomtest(sum(found), len(found)).proportion_ci(method="wilson"))) if found else None


def bootstrap(statistic: Callable[[Array], float], groups: Array, draws: int) -> list[float]:
    """The 95% percentile interval of a statistic of counts, over draws of whole groups."""
    rng = np.random.default_rng(42)
    picks = (np.bincount(rng.integers(len(groups), size=len(groups)), minlength=len(groups)) for _ in range(draws))
    return list(np.percentile([statistic(np.tensordot(pick, groups, 1)) for pick in picks], (2.5, 97.5)).tolist())


def grouped(rows: Iterable[Row], key: Callable[[Row], K]) -> dict[K, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return dict(groups)


def classes(truth: Sequence[str], said: Sequence[str], names: Sequence[str]) -> dict[str, Any]:
    precision, recall, f1, support = precision_recall_fscore_support(truth, said, labels=names, zero_division=0)
    return {
        "accuracy": share(a == b for a, b in zip(truth, said, strict=True)),
        "weighted_f1": float(np.average(f1, weights=support)),
        "macro_f1": float(f1.mean()),
        "per_class": {
            name: {"precision": float(p), "recall": float(r) if n else None, "f1": float(f), "support": int(n)}
            for name, p, r, f, n in zip(names, precision, recall, f1, support, strict=True)
        },
        "confusion": {"labels": list(names), "rows_are_truth": confusion_matrix(truth, said, labels=names).tolist()},
    }


def class_sections(title: str, result: dict[str, Any]) -> list[Section]:
    names, counts = result["confusion"]["labels"], np.array(result["confusion"]["rows_are_truth"])
    drawing = report.figure(size=(1.8 + 0.55 * len(names), 1.4 + 0.4 * len(names)))
    (axes,) = drawing.axes
    axes.imshow(counts / np.maximum(counts.sum(1, keepdims=True), 1), cmap="Blues", vmin=0, vmax=1.6, aspect="auto")
    for (row, column), count in np.ndenumerate(counts):
        axes.text(column, row, count, ha="center", va="center")
    axes.set_xticks(range(len(names)), names, rotation=30, ha="right")
    axes.set(yticks=range(len(names)), yticklabels=names, xlabel="predicted", ylabel="true")
    section = report.table(
        title, ({"class": name, **one} for name, one in result["per_class"].items() if one["support"])
    )
    section.plot = report.plot(drawing)
    return [section]


def slices(rows: Sequence[Row], measure: Callable[[list[Row]], dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Results by each column that is no label, and has few enough values to read."""
    columns = dict.fromkeys(name for row in rows for name in row["truth"] if name not in (*Label.model_fields, "box"))
    found: dict[str, dict[str, Any]] = {}
    for column in columns:
        groups = grouped(rows, lambda row, column=column: str(row["truth"].get(column, "")).lower())  # type: ignore[misc]
        if 1 < len(groups) <= _MOST_SLICES:
            found |= {
                f"{column} = {value}": {"items": len(part), **measure(part)} for value, part in sorted(groups.items())
            }
    return found
