"""The proxemic benchmark: danger level, distance and box."""

from collections import Counter
from typing import Any

import numpy as np

from proxemic_guard.core.values import LEVELS, Array
from proxemic_guard.scoring import report, stats
from proxemic_guard.scoring.report import Section, table
from proxemic_guard.scoring.stats import Row

QUESTION = "level"
HEADLINE = "weighted_f1"
COLUMNS = (
    "items",
    "accuracy",
    "weighted_f1",
    "weighted_f1_95",
    "high_recall",
    "high_precision",
    "mean_iou",
    "median_distance_error",
    "unknown",
)
PUBLISHED = [
    {"system": "Qwen2.5-VL-3B, best weighted F1", "weighted_f1": 0.29},
    {"system": "Qwen2.5-VL-3B, best high recall", "high_recall": 0.79, "high_precision": 0.182},
    {"system": "best mean IoU", "mean_iou": 0.459},
]
SOURCE = "Rudas and Kuzmenko, arXiv 2608.12515, on 1,243 JRDB pictures that they labelled"
_NAMES = (*LEVELS, "unknown")


def severity(row: Row) -> float:
    """Positive for a miss and negative for a false alarm; larger is worse."""
    return _NAMES.index(row["danger_level"]) - _NAMES.index(row["truth"]["level"])


def caption(row: Row) -> str:
    truth = row["truth"]
    said, true = report.cell(row["distance_m"]), report.cell(truth.get("distance_m"))
    return f"{row['danger_level']} ({said} m) for {truth['level']} ({true} m)"


def _weighted_f1(counts: Array) -> float:
    return float(
        (2 * counts.diagonal() / np.maximum(counts.sum(0) + counts.sum(1), 1e-9)) @ counts.sum(1) / counts.sum()
    )


def _core(rows: list[Row]) -> dict[str, Any]:
    result = stats.classes([row["truth"]["level"] for row in rows], [row["danger_level"] for row in rows], _NAMES)
    high, ious = result["per_class"]["high"], [row["iou"] for row in rows if "iou" in row]
    ranged = [
        (row["distance_m"], row["truth"]["distance_m"])
        for row in rows
        if row["distance_m"] and "distance_m" in row["truth"]
    ]
    bounds = [
        row["near_m"] / row["truth"]["distance_m"] for row in rows if row["near_m"] and "distance_m" in row["truth"]
    ]
    del result["macro_f1"]
    return result | {
        "high_recall": high["recall"],
        "high_precision": high["precision"] if any(row["danger_level"] == "high" for row in rows) else None,
        "mean_iou": float(np.mean(ious)) if ious else None,
        "median_distance_error": _median([abs(said / truth - 1) for said, truth in ranged]),
        "median_distance_error_m": _median([abs(said - truth) for said, truth in ranged]),
        "near_bound_holds": stats.share(bound <= 1 for bound in bounds),
        "median_near_bound_share": _median(bounds),
        "someone_found": stats.share(row["box"] for row in rows if row["truth"]["box"] or "distance_m" in row["truth"]),
    }


def _median(values: list[float]) -> float | None:
    return float(np.median(values)) if values else None


def _flat(rows: list[Row]) -> dict[str, Any]:
    return {key: value for key, value in _core(rows).items() if not isinstance(value, dict)}


def measure(rows: list[Row]) -> dict[str, Any]:
    # Frames of one video are not independent, so whole videos are drawn where there are enough of them.
    videos = stats.grouped(rows, lambda row: row["truth"].get("video") or row["source"])
    groups = list(videos.values()) if len(videos) >= 10 else [[row] for row in rows]
    counts = np.zeros((len(groups), len(_NAMES), len(_NAMES)))
    for index, group in enumerate(groups):
        for row in group:
            counts[index, _NAMES.index(row["truth"]["level"]), _NAMES.index(row["danger_level"])] += 1
    boxed = stats.grouped((row for row in rows if "iou" in row), lambda row: severity(row) == 0)
    ious = [row["iou"] for part in boxed.values() for row in part]
    return {
        "items": len(rows),
        **_core(rows),
        "weighted_f1_95": stats.bootstrap(_weighted_f1, counts, 1000),
        "high_recall_95": stats.interval(
            row["danger_level"] == "high" for row in rows if row["truth"]["level"] == "high"
        ),
        "unknown": sum(row["danger_level"] == "unknown" for row in rows),
        "iou_over_half": stats.share(iou > 0.5 for iou in ious),
        "iou_zero": stats.share(iou == 0 for iou in ious),
        **{
            f"mean_iou_{name}_level": float(np.mean([row["iou"] for row in boxed[right]])) if right in boxed else None
            for name, right in (("right", True), ("wrong", False))
        },
        "slices": stats.slices(rows, _flat),
    }


def systems(name: str, rows: list[Row], _: Any) -> dict[str, dict[str, Any]]:
    return {name: measure(rows)}


def baselines(rows: list[Row]) -> dict[str, dict[str, Any]]:
    shares = {level: count / len(rows) for level, count in Counter(row["truth"]["level"] for row in rows).items()}
    chance, high = sum(share**2 for share in shares.values()), shares.get("high", 0.0)
    return {
        "stratified random (expected)": {
            "accuracy": chance,
            "weighted_f1": chance,
            "high_recall": high,
            "high_precision": high,
        },
        "always high": {
            "accuracy": high,
            "weighted_f1": 2 * high**2 / (1 + high),
            "high_recall": 1.0,
            "high_precision": high,
        },
    }


def sections(name: str, result: dict[str, Any], rows: list[Row]) -> list[Section]:
    details = {key: value for key, value in result.items() if key not in COLUMNS and not isinstance(value, dict)}
    found = [*stats.class_sections(f"{name}: levels", result), table(f"{name}: distances and boxes", [details])]
    if pairs := [
        (row["truth"]["distance_m"], row["distance_m"])
        for row in rows
        if row["distance_m"] and "distance_m" in row["truth"]
    ]:
        drawing = report.figure(size=(4.4, 3.6))
        (axes,) = drawing.axes
        axes.plot(*np.array(pairs).T, ".", markersize=3, alpha=0.6)
        axes.axline((0, 0), slope=1, color="grey", linewidth=1)
        axes.set(xlabel="true distance (m)", ylabel="estimate (m)")
        found[-1].plot = report.plot(drawing)
    return [*found, table(f"{name}: slices", ({"slice": key, **one} for key, one in result["slices"].items()))]
