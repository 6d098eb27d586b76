"""A small network from 21 hand landmarks to a gesture, and its fitting on HaGRID's annotation files."""

import json
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from proxemic_guard.core.values import Array, Gesture
from proxemic_guard.errors import UserError

HAGRID: dict[str, Gesture] = {
    "stop": "stop",
    "palm": "stop",
    "stop_inverted": "stop",
    "fist": "fist",
    "one": "point",
    "point": "point",
    "call": "call",
    "like": "like",
    "mute": "mute",
}
"""Flat landmarks cannot tell the back of a hand from the other hand's palm."""
HAGRID_OTHERS = (
    *("dislike", "four", "ok", "peace", "peace_inverted", "rock", "three", "three2", "two_up", "two_up_inverted"),
    *("grabbing", "grip", "holy", "three3", "timeout", "xsign", "hand_heart", "hand_heart2", "little_finger"),
    *("middle_finger", "take_picture", "three_gun", "thumb_index", "thumb_index2", "no_gesture"),
)
"""These are `none`."""
_VERSION = 1


def _features(hands: Array) -> Array:
    """HaGRID gives x and y as shares of an unstated picture size, so each axis is scaled on its own."""
    centred = hands - hands.mean(1, keepdims=True)
    scaled = centred / np.maximum(centred.std(1, keepdims=True), 1e-9)
    bones = np.diff(scaled[:, 1:].reshape(-1, 5, 4, 2), axis=2)
    return np.hstack([scaled.reshape(len(hands), -1), 2 * bones.reshape(len(hands), -1)]).astype(np.float32)


class HandClassifier:
    def __init__(self, path: Path) -> None:
        with np.load(path) as stored:
            if stored["version"] != _VERSION:
                raise UserError(f"{path} is in a newer format; run `proxemic-guard fit-gestures` again")
            self._layers = [(stored[f"weights{i}"], stored[f"biases{i}"]) for i in range(3)]
            self._classes: list[Gesture] = [HAGRID.get(name, "none") for name in stored["classes"].tolist()]

    def __call__(self, pixels: Array) -> Gesture:
        # Either hand may make a gesture, so the mirror image votes too.
        values = _features(np.array([pixels, pixels * (-1, 1)]))
        for weights, biases in self._layers[:-1]:
            values = np.maximum(values @ weights + biases, 0)
        logits = (values @ self._layers[-1][0] + self._layers[-1][1]).mean(0)
        return self._classes[int(logits.argmax())]


def _annotated_hands(folder: Path) -> Iterator[tuple[list[list[float]], str, str]]:
    for path in sorted(folder.glob("*.json")):
        for record in json.loads(path.read_bytes()).values():
            hands = record.get("landmarks") or record.get("hand_landmarks") or []
            for points, label in zip(hands, record["labels"], strict=False):
                if len(points) == 21:
                    yield points, label, record["user_id"]


def _varied(hands: Array, rng: np.random.Generator) -> Array:
    """Mirrored, tilted and jittered, as other hands and cameras would give them."""
    hands = (hands - hands.mean(1, keepdims=True)) * (0.7, 1)
    angle = rng.normal(0, 0.17, len(hands))
    turns = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]).transpose(2, 0, 1)
    hands = hands @ turns
    hands[..., 0] *= rng.choice([-1, 1], (len(hands), 1))
    return np.asarray(hands + rng.normal(0, 0.035, hands.shape) * hands.std((1, 2), keepdims=True))


def fit(folder: Path, out: Path) -> dict[str, float]:
    """Fit and save the classifier. Returns each gesture's recall on people left out of a first fit."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.model_selection import GroupShuffleSplit
    from sklearn.neural_network import MLPClassifier

    records = list(_annotated_hands(folder))
    if not records:
        raise UserError(f"{folder} has no HaGRID <class>.json with landmarks")
    hands, labels, users = map(np.array, zip(*records, strict=True))

    def train(rows: Array) -> HandClassifier:
        copies = max(100_000 // len(rows), 2)
        features = _features(_varied(np.tile(hands[rows], (copies, 1, 1)), np.random.default_rng(0)))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            model = MLPClassifier((128, 64), alpha=0.02, max_iter=15, random_state=0)
            model.fit(features, np.tile(labels[rows], copies))
        layers = {f"weights{i}": w for i, w in enumerate(model.coefs_)}
        layers |= {f"biases{i}": b for i, b in enumerate(model.intercepts_)}
        with out.open("wb") as file:
            np.savez(file, version=_VERSION, classes=model.classes_, **layers)
        return HandClassifier(out)

    seen, unseen = next(GroupShuffleSplit(1, test_size=0.25, random_state=0).split(hands, groups=users))
    trial = train(seen)
    truth = np.array([HAGRID.get(label, "none") for label in labels[unseen]])
    right = np.array([trial(hand) for hand in hands[unseen]]) == truth
    train(np.arange(len(hands)))
    return {str(gesture): round(float(right[truth == gesture].mean()), 3) for gesture in np.unique(truth)}
