"""From a frame to sightings: the detector, the body and hand readers, and ranging."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np

from proxemic_guard.core import ranging
from proxemic_guard.core.camera import Frame
from proxemic_guard.core.pipeline import Search
from proxemic_guard.core.settings import GuardSettings
from proxemic_guard.core.values import ELBOWS, GESTURES, HIPS, SHOULDERS, WRISTS, Box, Gesture, Landmarks, Sighting
from proxemic_guard.files import located, shipped
from proxemic_guard.models.body import BodyReader
from proxemic_guard.models.detector import Detector, same_person
from proxemic_guard.models.hand_classifier import HandClassifier
from proxemic_guard.models.hands import KNUCKLE, WRIST, Hand, HandReader

_FOLLOWED = 2
"""People followed on every frame. The rest are seen at the search's rate."""
_READ_LIVE, _READ_STILL = 2, 12
"""People, besides those followed, whose bodies one search reads."""
_DOUBTFUL = 0.5
"""Share of the threshold at which a detection still keeps a track alive."""
_URGENT_M = 0.8
_GLANCE_PX, _GLANCE_M = 152, 2.0
"""A glance's short side, and how far it is believed."""
_SEARCH_BEHIND_S = 0.5
"""Once the searched frame is this old, following keeps to one core."""
_SMALLEST_HAND_PX = 14
_HAND_M = 0.18
_HANDS_EVERY_S = 0.12
"""A gesture must be held anyway, so most frames' distances need not wait for it."""
_HAND_ZOOMS = (1.0, 1.7)
_CLOSE_PALM = 0.08
"""Share of the picture's height. A smaller hand counts only on a body that shows it to be raised."""


class Perception:
    def __init__(self, settings: GuardSettings) -> None:
        self._threshold, device = settings.detector.threshold, settings.detector.openvino_device
        # Half the cores search, and half sweep. A still, and a panorama, which has no sweep, get them all.
        self._searcher, self._sweeper, self._alone = (
            Detector(settings.detector, *use) for use in (("search", 0.5), ("sweep", 0.5), ("alone", 1.0))
        )
        with ThreadPoolExecutor() as compilers:
            owners = ["search", *(f"follow {rank}" for rank in range(_FOLLOWED))]
            self._finder, *self._followers = compilers.map(partial(BodyReader, device), owners)
        self._beside = ThreadPoolExecutor(_FOLLOWED - 1, "follow")
        classifier = HandClassifier(located(settings.gesture.classifier_file or shipped("config/hand_classifier.npz")))
        self._hands = HandReader(device, classifier) if settings.gesture.reader == "landmarks" else None
        # Other devices are quick enough without glances, and would pause to compile for their shape.
        detector = settings.detector
        self._glance_share = _GLANCE_PX / detector.size_px if detector.device.upper() == "CPU" else 1.0
        self._lying_side: bool | None = None
        self._hands_read = self._searching = -math.inf

    def warm_up(self) -> None:
        self._searcher.warm_up()

    def follow(self, frame: Frame, known: Mapping[int, Sighting]) -> dict[int, Sighting]:
        found: dict[int, Sighting] = {}
        if hands := abs(frame.stamp - self._hands_read) >= _HANDS_EVERY_S:
            self._hands_read = frame.stamp
        # Side by side: one after the other, they would outlast the frame.
        jobs = [
            partial(self._again, frame, *pair, hands) for pair in zip(self._followers, known.values(), strict=False)
        ]
        own = 1 if frame.stamp - self._searching < _SEARCH_BEHIND_S else _FOLLOWED
        others = [self._beside.submit(job) for job in jobs[own:]]
        seen = [job() for job in jobs[:own]] + [other.result() for other in others]
        for number, one in zip(known, seen, strict=False):
            # When one person passes behind another, both crops settle on the one in front.
            if one and not any(one.box.iou(other.box) > 0.7 for other in found.values()):
                found[number] = one
        return found

    def _again(self, frame: Frame, reader: BodyReader, before: Sighting, hands: bool) -> Sighting | None:
        body = before.landmarks and reader.read(frame, before.landmarks.crop)
        if body and ranging.shoulders_in_view(frame.camera, body) and (box := frame.camera.clip(body.outline())).area:
            return self._sighting(frame, box, before.score, body, hands)
        return None

    def search(
        self, frame: Frame, known: Sequence[Sighting], tracked: Sequence[Box], swept: Sequence[Sighting], kind: Search
    ) -> list[Sighting]:
        camera, still, self._searching = frame.camera, kind == "still", frame.stamp
        detector = self._alone if still or camera.wraps else self._searcher
        glance = kind == "glance" and self._glance_share < 0.8
        share, reach = (self._glance_share, _GLANCE_M) if glance else (1.0, math.inf)
        found = [
            Sighting(box, _trusted(score, box, frame), measured)
            for box, score in detector(frame, _DOUBTFUL * self._threshold, share)
            if not (measured := ranging.measure(frame, box, None)).near > reach
        ]
        for extra in (one for one in swept if one.range.source != "hand"):
            rivals = (one.box for one in found if one.score >= min(self._threshold, extra.score))
            if not any(extra.box.overlap(box) > 0.5 * extra.box.area for box in rivals):
                found = [one for one in found if not same_person(one.box, extra.box)] + [extra]
        sure = [one for one in found if one.score >= self._threshold]
        # Someone new and close is reported at once, from their box. The next search reads their body.
        new = (one for one in sure if not any(camera.beside(box, one.box).iou(one.box) > 0.2 for box in tracked))
        budget = _READ_STILL if still else 0 if any(one.range.near < _URGENT_M for one in new) else _READ_LIVE

        followed, sightings = [one.box for one in known[:_FOLLOWED]], []
        for one in sorted(found, key=lambda one: (one.score < self._threshold, -one.box.area)):
            is_followed = any(camera.beside(box, one.box).iou(one.box) > 0.5 for box in followed)
            # A followed body that the picture cuts is read afresh, so that the detector's box keeps it honest.
            if budget and (not is_followed or camera.cut(one.box)[1]) and (followed or one.score >= self._threshold):
                budget -= 1
                sightings.append(replace(self._read_body(frame, one), swept=one.swept))
            else:
                sightings.append(one)
        sightings = [one for one in sightings if not _echo(one, sightings, frame)]
        for hand in (one for one in swept if one.range.source == "hand"):
            owners = [one for one in sightings if one.score >= self._threshold and one.box.overlap(hand.box) > 0]
            if not (owner := max(owners, key=lambda one: one.box.overlap(hand.box), default=None)):
                sightings.append(hand)
            elif hand.gesture:
                told = replace(owner, gesture=_foremost([hand.gesture, owner.gesture or "none"]))
                sightings = [told if one is owner else one for one in sightings]
        return sightings

    def sweep(self, frame: Frame, turn: int | None) -> list[Sighting]:
        if not turn:
            self._lying_side = None
        if frame.camera.wraps:
            return []
        detector = self._alone if turn is None else self._sweeper
        # This pass imagines little, so it is believed sooner.
        filling = detector.filling_the_view(frame, 0.7 * self._threshold)[:1]
        boxes = [
            *((box, max(score, self._threshold)) for box, score in filling),
            *self._on_the_floor(detector, frame, turn),
        ]
        return [
            *(Sighting(box, score, ranging.measure(frame, box, None)) for box, score in boxes),
            *self._close_hands(frame),
        ]

    def _on_the_floor(self, detector: Detector, frame: Frame, turn: int | None) -> Iterator[tuple[Box, float]]:
        """The picture is turned each way by turns, and the same way for as long as that finds someone."""
        sticky = self._lying_side
        for side in (True, False) if turn is None else (turn % 2 == 0 if sticky is None else sticky,):
            found = detector.on_the_floor(frame, self._threshold * (1 if sticky is None else _DOUBTFUL), side)
            lying = [(box, score) for box, score in found if ranging.at_floor_level(frame.camera, box)]
            self._lying_side = side if lying else None
            yield from sorted(lying, key=lambda one: one[1])[-1:]

    def _close_hands(self, frame: Frame) -> Iterator[Sighting]:
        """A hand near the camera hides its owner, and is large enough to find in the whole picture."""
        height, width = frame.rgb.shape[:2]
        regions = ((width / 2, height / 2, zoom * max(width, height), 0.0) for zoom in _HAND_ZOOMS)
        for hand in next(filter(None, (self._hands.read(frame, one, 2) for one in regions if self._hands)), []):
            if hand.gesture != "none" and hand.raised and hand.palm_px >= _CLOSE_PALM * height:
                box = frame.camera.clip(Box(*hand.pixels.min(0).tolist(), *hand.pixels.max(0).tolist()))
                reach = ranging.measure_hand(frame.camera, *hand.pixels[[WRIST, KNUCKLE]])
                yield Sighting(box, 1.0, reach, None, hand.gesture)

    def _read_body(self, frame: Frame, one: Sighting) -> Sighting:
        body = self._finder.find(frame, one.box)
        if body is None:
            return one
        box = one.box
        if not frame.camera.cut(box)[3]:
            # At a distance the landmarks outline a body better than the detector's few pixels do.
            outline = frame.camera.beside(frame.camera.clip(body.outline()), box)
            box = frame.camera.clip(Box(*(0.7 * np.array(outline) + 0.3 * np.array(box)).tolist()))
        return self._sighting(frame, box, one.score, body)

    def _sighting(self, frame: Frame, box: Box, score: float, body: Landmarks, hands: bool = True) -> Sighting:
        body = body.shifted(frame.camera.beside(body.outline(), box).x0 - body.outline().x0)
        gesture = self._gesture(frame, body) if hands else None
        return Sighting(box, score, ranging.measure(frame, box, body), body, gesture)

    def _gesture(self, frame: Frame, body: Landmarks) -> Gesture | None:
        size = _HAND_M * body.pixels_per_metre
        if self._hands is None or size < _SMALLEST_HAND_PX:
            return None
        hands: list[Hand] = []
        for wrist, elbow in zip(WRISTS, ELBOWS, strict=True):
            # Raised: above the waist, and not hanging from the elbow. A hand that carries a bag is neither.
            at, waist = body.pixels[wrist], body.pixels[SHOULDERS + HIPS, 1].mean()
            if body.visibility[wrist] > 0.3 and at[1] < waist and at[1] < body.pixels[elbow, 1] + 0.3 * size:
                x, y = body.pixels[[wrist, wrist + 2, wrist + 4]].mean(0)
                hands += self._hands.read(frame, (x, y, 3 * size, 0.0))
        return _foremost(hand.gesture for hand in hands)


def _trusted(score: float, box: Box, frame: Frame) -> float:
    """A body that fills the picture is hard to recognise, and matters most. A speck or a strip is easily imagined."""
    share = box.height / frame.camera.lens.height
    if share < 0.25 or box.width < 0.2 * box.height:
        return score**2
    return min(1.3 * score, 1.0) if share > 0.95 and box.width > 0.3 * box.height else score


def _foremost(gestures: Iterable[Gesture]) -> Gesture:
    return min(gestures, key=GESTURES.index, default="none")


def _echo(one: Sighting, everyone: Sequence[Sighting], frame: Frame) -> bool:
    """A less certain box with no body of its own, that lies on others who have one."""
    if body := one.landmarks:
        bodies = [other.landmarks for other in everyone if other.landmarks and other.score > one.score]
        return any(
            np.abs(other.pixels[SHOULDERS] - body.pixels[SHOULDERS]).mean() < 0.06 * body.pixels_per_metre
            for other in bodies
        )
    others = [frame.camera.beside(o.box, one.box) for o in everyone if o.landmarks and o.score > one.score]
    level = [box for box in others if abs(box.y0 - one.box.y0) < 0.15 * one.box.height]
    return sum(one.box.overlap(box) for box in level) > 0.6 * one.box.area
