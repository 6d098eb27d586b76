"""The guard's decision: from what has been seen so far to one verdict."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from proxemic_guard.core import gestures, separation
from proxemic_guard.core.authority import Authority, Calibration
from proxemic_guard.core.camera import Camera
from proxemic_guard.core.clock import Now
from proxemic_guard.core.gestures import Scenario
from proxemic_guard.core.health import Health
from proxemic_guard.core.holds import Holds
from proxemic_guard.core.separation import Assessment
from proxemic_guard.core.settings import GuardSettings
from proxemic_guard.core.tracking import Ego, Tracker
from proxemic_guard.core.values import EARS, LEVELS, MOTIONS, Box, Fault, Gesture, Motion, Sighting
from proxemic_guard.core.verdict import Person, Verdict, VlmAnswer

_ODOMETRY_S = 0.5
_PUBLISHED_MOTION: Mapping[str, Motion] = {"high": "stop", "moderate": "slow", "low": "go", "minimum": "go"}


class Guard:
    def __init__(
        self, settings: GuardSettings, scenario: Scenario, calibrations: Sequence[Calibration], run: str
    ) -> None:
        self.settings, self.scenario, self._run = settings, scenario, run
        self.health = Health(settings)
        self.tracker = Tracker()
        self.authority = Authority(calibrations, settings.vlm.expiry_s)
        self._camera: Camera | None = None
        self._stamp = 0.0
        self._odometry = Ego(), -math.inf
        self._holds = Holds(settings)
        self._gestured: dict[Gesture, float] = {}
        self._searched: Now | None = None
        self._unseen_s: deque[float] = deque(maxlen=5)
        self._presence: Literal["clear", "near", "lost"] = "clear"

    def moved(self, vx: float, vy: float, turn: float, now: Now) -> None:
        """The robot's velocity, in its own frame."""
        robot = self.settings.robot
        if math.isfinite(vx + vy + turn):
            at_lens = np.array([vx - turn * robot.camera_y_m, vy + turn * robot.camera_x_m])
            ahead, left = separation.rotated(at_lens, -math.radians(self.settings.camera.yaw_deg))
            self._odometry = Ego(ahead, left, turn), now.steady

    def followed(self, sightings: Mapping[int, Sighting], camera: Camera, stamp: float, now: Now) -> None:
        self._camera, self._stamp = camera, stamp
        self.tracker.followed(sightings, stamp, self._ego(now))

    def searched(
        self, sightings: Sequence[Sighting], camera: Camera, taken: Now, now: Now, glance: bool = False
    ) -> None:
        self.health.searched(taken)
        if not glance:
            # Someone new may just have missed one search, and waits for the next.
            took, before, detector = now.steady - taken.steady, self._searched, self.settings.detector
            self._searched = taken
            wait = min(taken.steady - before.steady, detector.timeout_s) if before else 0.0
            self._unseen_s.append(took + max(wait, took, 1 / detector.rate_hz))
        ego = self._ego(now)
        gone = self.tracker.searched(sightings, taken.ros, camera, ego, self.settings.detector.threshold)
        if gone or self._holds.lost:
            vanished, present = (
                [separation.assess(track, self.settings, camera, ego, track.stamp, 0.0) for track in tracks]
                for tracks in (gone, self.tracker.tracks)
            )
            self._holds.update(vanished, present, camera)

    def clear_hold(self) -> int:
        count, self._holds.lost = len(self._holds.lost), []
        return count

    def dismiss(self) -> int | None:
        """Ignore the nearest track until it moves. Returns its id, or None if it is not motionless."""
        tracks = [track for track in self.tracker.tracks if not track.dismissed]
        nearest = min(tracks, key=lambda track: (not track.stopping, track.sighting.range.near), default=None)
        if nearest is None or not nearest.motionless:
            return None
        nearest.dismissed = True
        return nearest.id

    def decide(self, now: Now) -> Verdict:
        fault, camera = self.health.fault(now), self._camera
        if fault or camera is None:
            return self.blind(fault or Fault("no_frame"), now)
        latency = max(now.ros - self._stamp, 0.0)
        reaction = latency + self.health.frame_gap + self.settings.robot.response_s
        unseen = max(self._unseen_s, default=1 / self.settings.detector.rate_hz)
        clear = separation.clear_speed(self.settings, reaction + unseen)
        common: dict[str, Any] = {
            "watched_rad": separation.watched(self.settings, camera),
            "latency_s": round(latency, 3),
            "calibration": camera.origin,
        }
        if self.settings.vlm_only:
            return self._by_vlm(self.authority.current(now.ros), clear, now, common)

        ego = self._ego(now)
        people = sorted(
            (separation.assess(t, self.settings, camera, ego, self._stamp, reaction) for t in self.tracker.tracks),
            key=lambda one: (one.track.dismissed, LEVELS.index(one.track.level), one.distance),
        )
        restrictions, signalled = list(self.authority.restrictions(now.ros)), self._gestures()
        if self.settings.gesture.reader == "vlm":
            # The calibration vouches for `stop` alone. What follows from it is the table's to say.
            signalled = ["stop" for _, reason in restrictions if reason == "vlm_gesture"]
            restrictions = [one for one in restrictions if one[1] != "vlm_gesture"]
        gesture, action, gesture_motion = gestures.strictest(self.scenario, signalled)
        limits = [self._limit("stop", "person_lost")] if self._holds.lost else []
        limits.append(self._limit(gesture_motion, f"gesture_{gesture}"))
        limits += [self._limit(*restriction) for restriction in restrictions]
        limits += [(one.motion, one.reason, one.speed_cap) for one in people]
        motion, reason, _ = min(limits, key=lambda limit: (MOTIONS.index(limit[0]), limit[2]))

        near = any(map(self._holds.would_hold, people))
        self._presence = "lost" if self._holds.lost else "near" if near else "clear"
        if first := next((one for one in people if not one.track.dismissed), None):
            common |= {"distance_m": round(first.distance, 3), "box": _rounded(first.track.sighting.box)}
        return self._verdict(
            now,
            danger_level=first.track.level if first else "minimum",
            motion=motion,
            reason="clear" if motion == "go" else reason,
            speed_cap_mps=round(min(clear, *(limit[2] for limit in limits)), 3),
            people=tuple(self._describe(one, camera) for one in people),
            detected=True,
            gesture=gesture,
            safety_action=action,
            **common,
        )

    def blind(self, fault: Fault, now: Now) -> Verdict:
        stop: dict[str, Any] = {"danger_level": "unknown", "motion": "stop", "speed_cap_mps": 0}
        return self._verdict(now, reason=fault.name, detail=fault.detail, safety_action="ambiguous_verify", **stop)

    def _verdict(self, now: Now, **fields: Any) -> Verdict:
        return Verdict(run=self._run, stamp=self._stamp, issued=now.ros, presence=self._presence, **fields)

    def _by_vlm(self, answer: VlmAnswer | None, clear: float, now: Now, common: dict[str, Any]) -> Verdict:
        if answer is None:
            return self.blind(Fault("vlm_silent", "the VLM has no current answer"), now)
        if answer.danger_level == "unknown":
            return self.blind(Fault("vlm_unparsed", "the VLM's answer could not be read"), now)
        gesture, action, _ = gestures.strictest(self.scenario, [answer.gesture or "none"])
        action = answer.safety_action or action
        limits = (
            self._limit(_PUBLISHED_MOTION[answer.danger_level], "vlm_level"),
            self._limit(self.scenario.motions[action], f"gesture_{gesture}"),
        )
        motion, reason, cap = min(limits, key=lambda limit: limit[2])
        common |= answer.model_dump(include={"danger_level", "distance_m", "box"})
        common |= {"gesture": gesture, "safety_action": action, "speed_cap_mps": round(min(cap, clear), 3)}
        return self._verdict(now, motion=motion, reason="clear" if motion == "go" else reason, **common)

    def _limit(self, motion: Motion, reason: str) -> tuple[Motion, str, float]:
        return motion, reason, {"stop": 0.0, "slow": self.settings.motion.slow_mps, "go": math.inf}[motion]

    def _ego(self, now: Now) -> Ego:
        ego, heard = self._odometry
        return ego if now.steady - heard <= _ODOMETRY_S else Ego()

    def _gestures(self) -> list[Gesture]:
        """Those in force. They outlast the track of whoever made them."""
        rules = self.settings.gesture
        for track in self.tracker.tracks:
            for gesture, last in track.gestures.held(rules).items():
                self._gestured[gesture] = max(last, self._gestured.get(gesture, last))
        return [gesture for gesture, last in self._gestured.items() if self._stamp - last <= rules.linger_s]

    def _describe(self, one: Assessment, camera: Camera) -> Person:
        track, edge = one.track, self.settings.camera.edge_offset_m
        seen, closing = track.sighting, one.closing
        clearance = max(one.distance - edge, 0.01)
        x, y = separation.rotated(one.position * clearance / one.distance, math.radians(self.settings.camera.yaw_deg))
        made = track.gestures.held(self.settings.gesture)
        held = [gesture for gesture, last in made.items() if self._stamp - last < gestures.GAP_S]
        return Person(
            id=track.id,
            box=_rounded(seen.box),
            head=_rounded(head_of(seen, camera)),
            score=round(seen.score, 2),
            danger_level=track.level,
            distance_m=round(one.distance, 3),
            near_m=round(one.near, 3),
            far_m=round(max(seen.range.far, one.distance), 3),
            range_source=seen.range.source,
            x_m=round(x, 3),
            y_m=round(y, 3),
            closing_mps=None if closing is None else round(closing, 2),
            time_to_collision_s=round(clearance / closing, 2) if closing and closing > 0.1 and one.in_path else None,
            in_path=one.in_path,
            gesture=gestures.strictest(self.scenario, held)[0],
            dismissed=track.dismissed,
        )


def _rounded(box: Box) -> Box:
    return Box(*(round(float(edge), 1) for edge in box))


def head_of(seen: Sighting, camera: Camera) -> Box:
    """Where the head may be; generous, since it is used for blurring."""
    box = seen.box
    if seen.landmarks:
        (x, y), reach = seen.landmarks.pixels[EARS].mean(0), 0.2 * seen.landmarks.pixels_per_metre
        return camera.beside(Box(x - reach, y - reach, x + reach, y + reach), box)
    pad = 0.2 * box.width
    return Box(box.x0 - pad, box.y0 - pad, box.x1 + pad, min(box.y0 + 1.2 * box.width, box.y1 + pad))
