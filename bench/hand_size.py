"""Gesture recall against the hand's size in pixels: python bench/hand_size.py FOLDER_FOR_EACH_CLASS

Each picture is shrunk until its hand has that size, and read from a crop of three hands' width, as on a body.
"""

import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import cv2

from proxemic_guard.bench.measures import read_rgb
from proxemic_guard.core.camera import Camera, Frame
from proxemic_guard.core.settings import CameraSettings
from proxemic_guard.files import shipped
from proxemic_guard.models.hand_classifier import HandClassifier
from proxemic_guard.models.hands import HandReader
from proxemic_guard.scoring.datasets import Dataset

reader = HandReader("CPU", HandClassifier(shipped("config/hand_classifier.npz")))
results = defaultdict(lambda: defaultdict(list))


def read(rgb, x, y, side):
    return reader.read(Frame(rgb, Camera.choose(CameraSettings(), *rgb.shape[1::-1]), 0), (x, y, side, 0))


for unit in Dataset(Path(sys.argv[1])).units():
    rgb, (label,) = read_rgb(unit.source), unit.labels
    middle = rgb.shape[1] / 2, rgb.shape[0] / 2
    hands = read(rgb, *middle, max(rgb.shape)) or read(rgb, *middle, 1.7 * max(rgb.shape))
    for size in (14, 20, 28, 40, 60) if hands and unit.source.parent.name != "stop_inverted" else ():
        scale = size / (1.9 * hands[0].palm_px)  # Wrist to fingertip is 1.9 palms.
        small = cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        said = [hand.gesture for hand in read(small, *hands[0].pixels.mean(0) * scale, 3 * size)]
        results[size][label.gesture].append(said[0] if said else "none")
for size, said in results.items():
    recall = {truth: fmean(word == truth for word in words) for truth, words in said.items()}
    false = fmean(word == "stop" for truth, words in said.items() if truth != "stop" for word in words)
    print(f"{size} px: mean recall {fmean(recall.values()):.2f}, stop {recall['stop']:.2f}, false stop {false:.3f}")
