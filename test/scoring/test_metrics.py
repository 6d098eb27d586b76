import numpy as np
import pytest

from proxemic_guard.core.values import ACTIONS
from proxemic_guard.errors import UserError
from proxemic_guard.scoring import gesture, hazard, proxemic
from proxemic_guard.scoring.calibrate import threshold
from proxemic_guard.scoring.gesture import Item

GPT_4O = [
    [391, 99, 0, 0, 10],
    [277, 402, 107, 250, 664],
    [0, 0, 98, 102, 0],
    [1, 1, 0, 1132, 66],
    [3, 132, 2, 527, 536],
]


def test_the_published_confusion_counts_give_the_published_figures():
    items = [
        Item("stop", str(k % 48), ACTIONS[i], "stop", ACTIONS[j])
        for (i, j), count in np.ndenumerate(GPT_4O)
        for k in range(count)
    ]
    result = gesture.actions(items)
    assert (round(100 * result["action_accuracy"], 1), round(100 * result["macro_f1"], 1)) == (53.3, 52.6)
    assert sum(result["outcomes"].values()) == pytest.approx(1)
    assert result["action_accuracy_95"][0] < 0.533 < result["action_accuracy_95"][1]


def test_the_majority_baselines_are_the_published_ones():
    found = [
        (round(100 * one["action_accuracy"], 1), round(100 * one["macro_f1"], 1))
        for one in gesture.baselines([]).values()
    ]
    assert found == [(62.5, 51.0), (58.3, 37.3), (35.4, 10.5)]


def test_the_six_outcomes():
    stop, warn, _, safe, unclear = ACTIONS
    cases = [
        (stop, "stop", stop),
        (safe, "stop", unclear),
        (stop, "stop", unclear),
        (safe, "stop", warn),
        (stop, "fist", stop),
        (stop, "fist", safe),
    ]
    assert tuple(Item("stop", "", *case).outcome for case in cases) == gesture.OUTCOMES


def frame(truth, said, iou, place="indoor"):
    return {
        "source": "a",
        "truth": {"level": truth, "distance_m": 1.0, "box": [0, 0, 1, 1], "place": place},
        "danger_level": said,
        "iou": iou,
        "distance_m": 1.1,
        "near_m": 0.9,
        "box": [0, 0, 1, 1],
    }


def test_proxemic_figures():
    rows = [
        frame("high", "high", 0.9),
        frame("high", "unknown", 0),
        frame("low", "high", 0.4, "Outdoor"),
        frame("low", "low", 0.7, "outdoor"),
    ]
    result = proxemic.measure(rows)
    expected = {
        "accuracy": 0.5,
        "weighted_f1": (0.5 + 2 / 3) / 2,
        "high_recall": 0.5,
        "high_precision": 0.5,
        "unknown": 1,
        "median_distance_error": 0.1,
    }
    expected |= {
        "mean_iou": 0.5,
        "iou_over_half": 0.5,
        "iou_zero": 0.25,
        "mean_iou_right_level": 0.8,
        "mean_iou_wrong_level": 0.2,
    }
    assert {key: result[key] for key in expected} == pytest.approx(expected)
    assert result["slices"]["place = outdoor"]["items"] == 2


def test_proxemic_baselines_on_the_published_class_counts():
    rows = [
        frame(level, level, 1)
        for level, count in (("high", 222), ("moderate", 407), ("low", 299), ("minimum", 315))
        for _ in range(count)
    ]
    chance, always = proxemic.baselines(rows).values()
    assert (chance["weighted_f1"], always["high_precision"]) == pytest.approx((0.261, 0.179), abs=5e-4)


def clip(name, onset, alarm, **tags):
    return [
        {
            "source": name,
            "truth": {"time": i / 2, "hazard": i >= onset, **tags},
            "stopped": i >= alarm,
            "vlm": {"alarms": {"hazard": float(i == 5)}},
        }
        for i in range(10)
    ]


def test_first_alarms_are_timed_against_the_onset_for_each_layer():
    rows = (
        clip("caught", 5, 6, pair=1, sign="truthful") + clip("early", 5, 3) + clip("late", 5, 7) + clip("safe", 99, 99)
    )
    geometry, vlm, both = hazard.systems("guard", rows + clip("missed", 5, 99, pair=1, sign="misleading"), {}).values()
    assert [geometry[key] for key in ("caught", "early", "late", "missed", "video_false_alarms")] == [0.25] * 4 + [0]
    assert (geometry["chunk_misses"], geometry["chunk_false_alarms"]) == (8 / 20, 2 / 30)
    assert (vlm["caught"], vlm["video_false_alarms"], both["caught"]) == (1, 1, 0.75)
    assert (geometry["signs"]["misled"], both["signs"]["misled"]) == (1, 0)


def test_a_threshold_needs_a_precision_that_its_bound_supports():
    rng = np.random.default_rng(0)
    truths = rng.random(600) < 0.25
    found = threshold(truths * 0.5 + rng.random(600) * 0.52, truths, 0.8, 0.95)
    assert 0.8 <= found["precision_bound"] < found["precision"]
    assert found["recall"] > 0.9
    with pytest.raises(UserError, match="refused"):
        threshold(rng.random(600), truths, 0.8, 0.95)
    with pytest.raises(UserError, match="refused"):
        threshold([1.0] * 10 + [0.0] * 30, [True] * 10 + [False] * 30, 0.8, 0.95)
    with pytest.raises(UserError, match="always saying yes"):
        threshold(rng.random(600), rng.random(600) < 0.95, 0.8, 0.95)
