"""From where a person is, and how they move, to a danger level and a speed cap."""

import math
from dataclasses import dataclass

import numpy as np

from proxemic_guard.core.camera import Camera
from proxemic_guard.core.settings import GuardSettings, ZoneSettings
from proxemic_guard.core.tracking import Ego, Track
from proxemic_guard.core.values import LEVELS, Array, Level, Motion

WALKING_MPS = 1.6
_GAIN_MPS = 1.0
"""How much speed toward the robot someone may gain while it brakes."""
_CREEP_MPS = 0.1
_SWAY_MPS = 0.3
_HALF_BODY_M = 0.25
_LOOK_AHEAD_S = 1.5
_MARGIN = 1.08
"""A level or a stop ends only this much beyond where it began."""
_DWELL_S = 0.3
_UNKNOWN_S = 0.5


@dataclass(frozen=True)
class Assessment:
    track: Track
    position: Array
    distance: float
    near: float
    closing: float | None
    in_path: bool
    motion: Motion
    speed_cap: float

    @property
    def reason(self) -> str:
        return "person_close" if self.motion == "stop" else "person_ahead" if self.in_path else "person_beside"


def level_of(clearance: float, zones: ZoneSettings) -> Level:
    return LEVELS[sum(clearance >= limit for limit in (zones.high_m, zones.moderate_m, zones.low_m))]


def safe_speed(gap: float, approach: float, reaction: float, braking: float) -> float:
    """The speed v at which approach * (T + v/a) + v * T + v^2 / 2a just fills the gap."""
    spare, lead = max(gap - approach * reaction, 0.0), approach + braking * reaction
    return math.sqrt(lead**2 + 2 * braking * spare) - lead


def clear_speed(settings: GuardSettings, reaction: float) -> float:
    """The cap with nobody in view: someone may be walking in from the edge of the detection range."""
    gap = settings.motion.detection_range_m - settings.camera.edge_offset_m - settings.motion.stop_m
    return safe_speed(gap, WALKING_MPS, reaction, settings.robot.braking_mps2)


def watched(settings: GuardSettings, camera: Camera) -> tuple[float, ...]:
    """The robot's axis that is best in view, as a heading on the robot; both ways for a panorama."""
    if camera.wraps:
        return 0.0, math.pi
    yaw = math.radians(settings.camera.yaw_deg)
    axis = round(settings.camera.yaw_deg / 90) * math.pi / 2
    return (axis,) if abs(axis - yaw) < camera.hfov / 2 - math.radians(5) else ()


def rotated(vector: Array, angle: float) -> Array:
    cos, sin = math.cos(angle), math.sin(angle)
    return np.array([cos * vector[0] - sin * vector[1], sin * vector[0] + cos * vector[1]])


def assess(
    track: Track, settings: GuardSettings, camera: Camera, ego: Ego, stamp: float, reaction: float
) -> Assessment:
    """Also moves the track's level and stop on, since both have hysteresis."""
    position, seen = track.position_at(stamp, ego), track.sighting.range
    distance = max(float(np.linalg.norm(position)), 1e-3)
    near = min(distance / seen.metres, 1.0) * seen.near
    edge, rules = settings.camera.edge_offset_m, settings.motion
    _settle_level(track, distance - edge, settings.zones, stamp)

    velocity = track.velocity
    toward = -position / distance
    approach = 0.0 if velocity is None else float(velocity @ toward)
    closing = None if velocity is None else approach - float(np.dot(ego[:2], toward))
    in_path, entering = _path(position, velocity, settings, camera, ego)
    if velocity is None and not in_path:
        # Someone just seen may be on their way across, and a hand at the picture's side looks like someone far away.
        nearest = near * (0.4 if seen.at_the_side and not track.sighting.landmarks else 1)
        entering = nearest - edge < rules.stop_m + WALKING_MPS * _UNKNOWN_S

    # Whoever is not followed on every frame has had longer to move.
    reaction += max(stamp - track.stamp, 0.0)
    reach = near - edge - max(approach, 0.0) * reaction
    track.stopping = in_path and not track.dismissed and reach < rules.stop_m * (_MARGIN if track.stopping else 1)
    cap = math.inf
    if track.stopping:
        cap = 0.0
    elif (in_path or entering) and not track.dismissed:
        feared = max(approach, min(approach + _GAIN_MPS, WALKING_MPS), 0.0)
        cap = max(safe_speed(near - edge - rules.stop_m, feared, reaction, settings.robot.braking_mps2), _CREEP_MPS)
        cap = min(cap, rules.slow_mps) if velocity is None and not in_path else cap
    elif near - edge < rules.stop_m and not track.dismissed:
        cap = rules.slow_mps
    motion: Motion = "stop" if track.stopping else "slow" if cap < clear_speed(settings, reaction) else "go"
    return Assessment(track, position, distance, near, closing, in_path, motion, cap)


def _settle_level(track: Track, clearance: float, zones: ZoneSettings, stamp: float) -> None:
    """A level rises at once, and falls when the person has been clearly beyond it for a moment."""
    level, lenient = level_of(clearance, zones), level_of(clearance / _MARGIN, zones)
    if LEVELS.index(level) < LEVELS.index(track.level):
        track.level, track.level_stamp = level, stamp
    elif LEVELS.index(lenient) <= LEVELS.index(track.level):
        track.level_stamp = stamp
    elif stamp - track.level_stamp >= _DWELL_S:
        track.level, track.level_stamp = lenient, stamp


def _path(
    position: Array, velocity: Array | None, settings: GuardSettings, camera: Camera, ego: Ego
) -> tuple[bool, bool]:
    """Whether someone is in the strip that the robot sweeps, and whether they are about to be."""
    yaw = math.radians(settings.camera.yaw_deg)
    heading = (watched(settings, camera) or (yaw,))[0]
    mount = rotated(np.array([settings.robot.camera_x_m, settings.robot.camera_y_m]), -heading)
    along, aside = rotated(position, yaw - heading)
    aside += mount[1]
    speed = rotated(np.array(ego[:2]), yaw - heading)[0]
    bend = float(np.clip(ego.turn / speed * along**2 / 2, -abs(along), abs(along))) if abs(speed) > 0.1 else 0.0
    half = settings.robot.width_m / 2 + settings.motion.path_margin_m + _HALF_BODY_M
    drift = 0.0 if velocity is None else rotated(velocity, yaw - heading)[1]
    # A walking body sways, which is no change of course.
    later = aside + math.copysign(max(abs(drift) - _SWAY_MPS, 0.0), drift) * _LOOK_AHEAD_S
    return bool(min(abs(aside), abs(aside - bend)) < half), bool(abs(later) < half or later * aside < 0)
