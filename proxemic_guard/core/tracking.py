"""Follows people over the ground: stable ids, velocities, and who has vanished.

Positions are in a level frame under the camera, x along its heading and y to the left. With odometry
a velocity is the person's own; without, it is relative to the robot.
"""

import itertools
import math
from collections import deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from proxemic_guard.core.camera import Camera
from proxemic_guard.core.gestures import HeldGestures
from proxemic_guard.core.ranging import shoulders_in_view
from proxemic_guard.core.values import Array, Box, Level, Range, Sighting

_AGILITY = 2.0
"""Metres a second, by which a velocity may wander in a second."""
_COAST_S = 0.6
_UNVOUCHED_S = 3.0
"""How long landmarks may carry a track that the detector no longer finds."""
_STILL_S = 2.0


class Ego(NamedTuple):
    """The camera's own motion, in its frame."""

    vx: float = 0.0
    vy: float = 0.0
    turn: float = 0.0

    def carry(self, seconds: float) -> tuple[Array, Array]:
        """Rotation and offset that take a fixed point into the frame `seconds` later."""
        cos, sin = math.cos(self.turn * seconds), math.sin(self.turn * seconds)
        return np.array([[cos, sin], [-sin, cos]]), -seconds * np.array([self.vx, self.vy])


def _place(seen: Range) -> tuple[Array, Array]:
    """Position and its covariance. Most of a range's doubt is the body's size, which does not jitter."""
    cos, sin = math.cos(seen.bearing), math.sin(seen.bearing)
    axes = np.array([[cos, -sin], [sin, cos]])
    along = 0.01 + min(seen.far - seen.near, seen.metres + 1) / 6
    across = 0.03 + 0.01 * seen.metres + 0.08 * seen.at_the_side
    return seen.metres * axes[:, 0], axes @ np.diag([along**2, across**2]) @ axes.T


class Track:
    _anchor: Array
    _leash: float
    """How far it may stray from the anchor, and still be motionless."""

    def __init__(self, number: int, sighting: Sighting, stamp: float) -> None:
        self.id = number
        self.sighting, self.stamp = sighting, stamp
        self.hits, self.misses, self.vouched, self.born = 1, 0, stamp, stamp
        self.searched = -math.inf if sighting.swept else stamp
        self.has_body = sighting.range.source != "hand"
        self.gestures = HeldGestures()
        self.gestures.see(sighting.gesture, stamp)
        self.level: Level = "minimum"
        self.level_stamp = stamp
        self.stopping = self.dismissed = False
        self._boxes = deque([(stamp, sighting.box)], maxlen=64)
        self._filter = cv2.KalmanFilter(4, 2, 2, cv2.CV_64F)
        self._filter.measurementMatrix = np.eye(2, 4)
        self._restart(*_place(sighting.range))

    @property
    def position(self) -> Array:
        return np.asarray(self._filter.statePost[:2, 0])

    @property
    def velocity(self) -> Array | None:
        """None until it has been watched long enough to tell."""
        return np.asarray(self._filter.statePost[2:, 0]) if self.stamp - self._since >= 0.3 else None

    @property
    def confirmed(self) -> bool:
        return self.hits >= 3

    @property
    def motionless(self) -> bool:
        return self.stamp - self._anchored >= _STILL_S

    def position_at(self, stamp: float, ego: Ego) -> Array:
        """An unseen person is carried on, but never further away."""
        seconds = min(max(stamp - self.stamp, 0), _COAST_S)
        turn, shift = ego.carry(seconds)
        # What was measured of someone half out of view is too poor to carry on.
        velocity = None if self.sighting.range.at_the_side else self.velocity
        stayed = turn @ (self.position + shift)
        moved = stayed if velocity is None else stayed + turn @ velocity * seconds
        return np.asarray(min(moved, stayed, key=lambda point: float(point @ point)))

    def box_at(self, stamp: float) -> Box:
        return min(self._boxes, key=lambda entry: abs(entry[0] - stamp))[1]

    def update(self, sighting: Sighting, stamp: float, ego: Ego, confirms: bool = True) -> None:
        self.hits += confirms and (sighting.swept is None or sighting.swept != self.sighting.swept)
        self.gestures.see(sighting.gesture, stamp)
        seconds = stamp - self.stamp
        self.has_body |= sighting.range.source != "hand"
        if seconds <= 0:
            # A search ends after its frame was followed. It overrules landmarks that have drifted far from the box.
            if sighting.range.far < self.sighting.range.near and sighting.range.source != "hand":
                self.sighting = sighting
                self._restart(*_place(sighting.range))
            return
        self.sighting, self.stamp = sighting, stamp
        self._boxes.append((stamp, sighting.box))
        turn, shift = ego.carry(seconds)
        kalman = self._filter
        kalman.transitionMatrix = np.kron(np.array([[1, seconds], [0, 1]]), turn)
        kalman.controlMatrix = np.vstack([turn, np.zeros((2, 2))])
        wander = [[seconds**3 / 3, seconds**2 / 2], [seconds**2 / 2, seconds]]
        kalman.processNoiseCov = _AGILITY**2 / 4 * np.kron(wander, np.eye(2))
        kalman.predict(shift[:, None])
        place, doubt = _place(sighting.range)
        surprise = place - kalman.statePre[:2, 0]
        if surprise @ np.linalg.solve(kalman.errorCovPre[:2, :2] + doubt, surprise) > 25:
            self._restart(place, doubt)
            return
        kalman.measurementNoiseCov = doubt
        kalman.correct(place[:, None])
        self._anchor = turn @ (self._anchor + shift)
        if np.linalg.norm(self.position - self._anchor) > self._leash or sighting.gesture not in (None, "none"):
            self._drop_anchor()

    def _restart(self, place: Array, doubt: Array) -> None:
        self._filter.statePost = np.append(place, (0, 0))[:, None]
        self._filter.errorCovPost = np.block([[doubt, np.zeros((2, 2))], [np.zeros((2, 2)), np.eye(2)]])
        self._since = self.stamp
        self._drop_anchor()

    def _drop_anchor(self) -> None:
        self._anchor, self._anchored, self.dismissed = self.position.copy(), self.stamp, False
        self._leash = 0.15 + 0.1 * self.sighting.range.metres


class Tracker:
    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self._numbers = itertools.count(1)

    def state(self) -> list[tuple[int, float]]:
        """Changes whenever someone comes, goes or is measured afresh."""
        return [(track.id, track.stamp) for track in self.tracks]

    def explains(self, sighting: Sighting, stamp: float) -> bool:
        """Whether a body lies on someone whom the search was finding at that time."""
        boxes = (track.box_at(stamp) for track in self.tracks if stamp - track.searched < _COAST_S)
        box = sighting.box
        return sighting.range.source != "hand" and any(
            box.overlap(other) > 0.5 * box.area or box.iou(other) > 0.3 for other in boxes
        )

    def followable(self, camera: Camera, stamp: float) -> dict[int, Sighting]:
        """Those whose landmarks are good enough to follow from frame to frame, nearest first."""
        tracks = sorted(self.tracks, key=lambda track: (track.dismissed, track.sighting.range.near))
        return {
            track.id: track.sighting
            for track in tracks
            if (body := track.sighting.landmarks)
            and shoulders_in_view(camera, body)
            and stamp - track.stamp < _COAST_S
            and stamp - track.vouched < _UNVOUCHED_S
        }

    def followed(self, sightings: Mapping[int, Sighting], stamp: float, ego: Ego) -> None:
        for track in self.tracks:
            if track.id in sightings:
                track.update(sightings[track.id], stamp, ego)

    def searched(
        self, sightings: Sequence[Sighting], stamp: float, camera: Camera, ego: Ego, threshold: float
    ) -> list[Track]:
        """Take in a search, which may be of an earlier frame. Returns the tracks that have vanished."""
        costs = np.array([[_cost(t, s, stamp, camera, ego) for s in sightings] for t in self.tracks])
        pairs = zip(*linear_sum_assignment(costs.reshape(len(self.tracks), len(sightings))), strict=True)
        matched = {self.tracks[row]: column for row, column in pairs if costs[row, column] < 1}
        for track in self.tracks:
            track.misses += 1
            if track in matched:
                seen, track.misses, track.vouched = sightings[matched[track]], 0, stamp
                track.searched = track.searched if seen.swept else stamp
                track.update(seen, stamp, ego, confirms=not _pieced_together(seen, sightings, threshold))
        # A doubtful detection keeps a track alive, but starts none.
        fresh = [s for i, s in enumerate(sightings) if i not in matched.values() and s.score >= threshold]
        new = [Track(next(self._numbers), sighting, stamp) for sighting in fresh]
        self.tracks = [
            track for track in self.tracks if track in matched or not any(_double(track, other) for other in matched)
        ]
        gone = [t for t in self.tracks if t.misses >= 3 and stamp - t.stamp > (_COAST_S if t.confirmed else 0)]
        self.tracks = [track for track in self.tracks if track not in gone] + new
        return gone


def _pieced_together(seen: Sighting, everyone: Sequence[Sighting], threshold: float) -> bool:
    """Where people cross, the detector doubtfully boxes parts of them as one more. Its end must start no hold."""
    covered = sum(seen.box.overlap(other.box) for other in everyone if other.score >= threshold)
    return seen.score < threshold and not seen.landmarks and covered > 0.7 * seen.box.area


def _double(track: Track, other: Track) -> bool:
    """Whether two tracks have settled on one body."""
    return track.stamp == other.stamp and track.sighting.box.iou(other.sighting.box) > 0.6


def _cost(track: Track, sighting: Sighting, stamp: float, camera: Camera, ego: Ego) -> float:
    """Below 1 where the two may be the same person."""
    before = track.box_at(stamp)
    box = camera.beside(sighting.box, before)
    place, _ = _place(sighting.range)
    reach = 0.5 + 0.3 * sighting.range.metres + 1.6 * min(abs(stamp - track.stamp), _COAST_S)
    apart = float(np.linalg.norm(place - track.position_at(stamp, ego))) / reach
    aside = abs(box.centre[0] - before.centre[0]) / max(box.width, before.width, 1)
    overlap = box.iou(before)
    if overlap < 0.5 and (apart > 1 or aside > 1.5):
        return 1e3
    return 0.6 * (1 - overlap) + 0.39 * min(apart, 1)
