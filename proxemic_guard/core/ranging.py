"""How far away a person is.

One picture cannot tell a small, near body from a large, far one. So each cue scores every pair of
a kind of body and a range, and the estimate and its bounds are quantiles of what the cues leave.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from proxemic_guard.core.camera import Camera, Frame
from proxemic_guard.core.values import ANKLES, EARS, HIPS, KNEES, LIMBS, SHOULDERS, Array, Box, Landmarks, Range

_ADULT_M = 1.70
HALF_TRUNK_M = 0.11
"""From the near side of a trunk, to which distances are given, to its centre."""
_PALM_M = 0.095
_SIDE_ON_M = 0.05
"""How much nearer the trunk reaches when it is seen from the side."""
_PITCH_DOUBT = 0.015
"""Radians: a mount's tolerance and a robot's sway."""
_TOO_CLOSE_M = 0.1

_ADULTS, _CHILDREN = np.arange(1.45, 2.01, 0.05), np.arange(0.8, 1.41, 0.05)
_BELL = np.exp(-0.5 * ((_ADULTS - _ADULT_M) / 0.09) ** 2)
_FLAT = np.ones(len(_CHILDREN))
# Heights of the crown, ears, shoulders, hips, knees and ankles, as shares of stature.
_STANDING, _SEATED = (0.99, 0.92, 0.81, 0.52, 0.29, 0.05), (0.76, 0.69, 0.58, 0.29, 0.3, 0.05)
_KINDS = ((_ADULTS, _BELL, 0.84, _STANDING), (_ADULTS, _BELL, 0.1, _SEATED), (_CHILDREN, _FLAT, 0.06, _STANDING))

# Rows are bodies, and columns ranges.
_STATURE = np.concatenate([statures for statures, *_ in _KINDS])[:, None]
_PRIOR = np.log(np.concatenate([share * shape / shape.sum() for _, shape, share, _ in _KINDS]))[:, None]
_HEIGHTS = np.vstack([np.outer(statures, heights) for statures, _, _, heights in _KINDS]).T[..., None]
_SCALE = _STATURE / _ADULT_M
_RANGES = np.geomspace(_TOO_CLOSE_M, 40, 240)
_CENTRE = (_RANGES + HALF_TRUNK_M * _SCALE).astype(np.float32)
_LOG_CENTRE = np.log(_CENTRE)


def measure(frame: Frame, box: Box, landmarks: Landmarks | None) -> Range:
    camera = frame.camera
    trunk = camera.rays([_trunk_pixel(camera, box, landmarks)])[0]
    bearing = math.atan2(trunk[1], trunk[0])
    seen = _lying(camera, box, bearing) or _upright(camera, box, landmarks, bearing)
    left_cut, top_cut, right_cut, bottom_cut = camera.cut(box)
    # The landmark network can draw a whole, distant body on a close trunk.
    if (
        landmarks
        and top_cut
        and bottom_cut
        and (boxed := _upright(camera, box, None, bearing)).metres < seen.metres / 2
    ):
        seen = replace(seen, near=boxed.near) if fit(camera, box, landmarks) > 0.85 else boxed
    if left_cut != right_cut:
        # Part of the body is out of view, so its centre lies half a body beyond the edge that is in view.
        side = 1 if left_cut else -1
        edge = camera.rays([(box.x1 if left_cut else box.x0, box.centre[1])])[0]
        beyond = side * math.atan2(edge[1], edge[0]) + math.atan2(0.22, seen.metres)
        seen = replace(seen, bearing=side * max(side * bearing, beyond), at_the_side=True)
    if not camera.calibrated:
        # Common lenses span 55 to 90 degrees.
        seen = replace(seen, near=seen.near * 0.8, far=seen.far * 1.3)
    sensed = _from_depth(frame, box, landmarks, seen.bearing)
    # Depth far behind the body is the background, seen between limbs or by a misaligned sensor.
    return replace(sensed, at_the_side=seen.at_the_side) if sensed and sensed.metres < 1.5 * seen.far else seen


def measure_hand(camera: Camera, wrist: Array, knuckle: Array) -> Range:
    """From the palm's length, where a hand is all that shows of someone."""
    rays = camera.rays(np.array([wrist, knuckle]))
    metres = _PALM_M / max(float(np.linalg.norm(rays[0] - rays[1])), 1e-3)
    return Range(metres, 0.55 * metres, 1.3 * metres + 0.6, math.atan2(rays[0, 1], rays[0, 0]), "hand")


def at_floor_level(camera: Camera, box: Box) -> bool:
    return _lying(camera, box, 0.0) is not None


def _trunk_pixel(camera: Camera, box: Box, landmarks: Landmarks | None) -> tuple[float, float]:
    if not (landmarks and shoulders_in_view(camera, landmarks)):
        return box.centre
    x, y = landmarks.pixels[SHOULDERS + HIPS].mean(0).clip(box[:2], box[2:])
    return x, y


def _in_view(camera: Camera, landmarks: Landmarks) -> Array:
    x, y = landmarks.pixels.T
    across = camera.wraps | ((x > 0) & (x < camera.lens.width))
    return np.asarray((landmarks.visibility > 0.5) & across & (y > 0) & (y < camera.lens.height))


def shoulders_in_view(camera: Camera, landmarks: Landmarks) -> bool:
    """Without them the landmarks are largely the network's guess."""
    x, y = landmarks.pixels[SHOULDERS].mean(0)
    return bool(0.04 < y / camera.lens.height < 1 and (camera.wraps or 0 < x < camera.lens.width))


def fit(camera: Camera, box: Box, landmarks: Landmarks) -> float:
    """How well the landmarks fill the box, from 0 to 1."""
    return camera.beside(camera.clip(landmarks.outline()), box).iou(box)


def _slopes(rays: Array) -> Array:
    """Rise for each metre over the ground."""
    return np.asarray(rays[:, 2] / np.maximum(np.hypot(rays[:, 0], rays[:, 1]), 1e-6))


def _agrees(error: Array, spread: Array | float) -> Array:
    """Log likelihood with long tails, so that one wrong cue cannot overrule the rest."""
    return np.asarray(-4 * np.log1p((error / spread) ** 2 / 7))


def _span(camera: Camera, box: Box) -> tuple[float, float, float]:
    """Slopes to the box's top and bottom, and its width for each metre of range."""
    x, y = box.centre
    rays = camera.rays([(x, box.y0), (x, box.y1), (box.x0, y), (box.x1, y)])
    top, bottom = _slopes(rays[:2])
    angle = math.acos(min(rays[2] @ rays[3], 1))
    return top, bottom, max(2 * math.tan(min(angle, 2.5) / 2), 1e-3)


def _upright(camera: Camera, box: Box, landmarks: Landmarks | None, bearing: float) -> Range:
    cues = list(_body_cues(camera, box, landmarks)) if landmarks else []
    _, top_cut, _, bottom_cut = camera.cut(box)
    if not cues or (top_cut and bottom_cut):
        cues += _box_cues(camera, box)
    score = _PRIOR + np.log(_RANGES) + sum(likelihood for _, likelihood in cues)
    if camera.height_m is None:
        # Nothing then tells a child from a more distant adult; the stopping distance allows for that.
        score = score[: -len(_CHILDREN)]
    mass = np.exp(score - score.max()).sum(0)
    # A miss costs more than an alarm, so with neither head nor feet in view the estimate leans near.
    leaning = 0.15 if landmarks else 0.25
    quantiles = (0.025, leaning if top_cut and bottom_cut else 0.5, 0.975)
    near, metres, far = np.interp(quantiles, (mass.cumsum() - mass / 2) / mass.sum(), _RANGES).tolist()
    return Range(metres, near, far, bearing, "+".join(dict.fromkeys(name for name, _ in cues)))


def _body_cues(camera: Camera, box: Box, landmarks: Landmarks) -> Iterator[tuple[str, Array]]:
    visible = _in_view(camera, landmarks)
    used = [index for index in LIMBS if visible[index]]
    if len(used) < 4:
        return
    # The network gives metres as seen along the line of sight, so measure angles around that line.
    rays = camera.rays(landmarks.pixels[used])
    sight = rays.mean(0) / np.linalg.norm(rays.mean(0))
    right = np.array([sight[1], -sight[0], 0]) / max(math.hypot(*sight[:2]), 1e-6)
    axes = np.array([right, np.cross(sight, right), sight])
    local = rays @ axes.T
    angles, metres = local[:, :2] / local[:, 2:], landmarks.metres[used]
    depth = math.sqrt(metres[:, :2].var(0).sum() / max(angles.var(0).sum(), 1e-9))
    trunk = np.append(angles.mean(0), 1) * depth + landmarks.metres[SHOULDERS + HIPS].mean(0) - metres.mean(0)
    across = np.subtract(*landmarks.metres[SHOULDERS])
    side_on = across[2] ** 2 / max(across @ across, 1e-9)
    as_adult = max(math.hypot(*(trunk @ axes)[:2]) - side_on * _SIDE_ON_M, _TOO_CLOSE_M)
    doubt = 0.05 if shoulders_in_view(camera, landmarks) else 0.09
    # Up close the network's mistakes are all one way: it sees a whole small body in a part of a large one.
    _, top_cut, _, bottom_cut = camera.cut(box)
    nearer = doubt + bottom_cut * (0.05 if top_cut else 0.015) * min(0.8 / as_adult, 1.7) ** 3
    error = _LOG_CENTRE - np.log(as_adult * _SCALE)
    yield "landmarks", _agrees(error, np.where(error < 0, nearer, doubt))

    if camera.height_m is not None:
        slopes = dict(zip(used, _slopes(rays), strict=True))
        spread = 0.6 * doubt + _PITCH_DOUBT * _CENTRE
        heights = [
            _agrees(camera.height_m + _CENTRE * np.mean(seen) - expected, spread)
            for pair, expected in zip((EARS, SHOULDERS, HIPS, KNEES, ANKLES), _HEIGHTS[1:], strict=True)
            if (seen := [slopes[index] for index in pair if index in slopes])
        ]
        # Their errors are shared, so together they count as one cue.
        if heights:
            yield "floor", sum(heights, np.zeros(1)) / len(heights)


def _box_cues(camera: Camera, box: Box) -> Iterator[tuple[str, Array]]:
    """An edge that the picture cuts gives a limit, and no measurement."""
    left_cut, top_cut, right_cut, bottom_cut = camera.cut(box)
    top, bottom, width = _span(camera, box)
    wider = _LOG_CENTRE + np.log(width / (_width(top_cut and bottom_cut, width) * _SCALE))
    # It may look narrower because it is cut, or because a close trunk is seen from the side.
    narrower = 0.6 if left_cut or right_cut else 0.35 if top_cut and bottom_cut else 0.22
    yield "box", _agrees(wider, np.where(wider < 0, narrower, 0.22))
    if top_cut and bottom_cut:
        # Too near for head and feet to fit, whatever the sides say.
        yield "box", _agrees((_CENTRE * (top - bottom) / _HEIGHTS[0] - 1).clip(0), 0.05)
    if camera.height_m is None:
        taller = np.log(_CENTRE * max(top - bottom, 1e-3) / _HEIGHTS[0])
        # Furniture may hide part of a body that the picture does not cut.
        yield "box", _agrees(taller, np.where(taller > 0, 0.07, np.inf if top_cut or bottom_cut else 0.15))
        return
    spread = 0.05 + 1.5 * _PITCH_DOUBT * _CENTRE
    above_crown = camera.height_m + _CENTRE * top - _HEIGHTS[0]
    yield "floor", _agrees(above_crown.clip(0) if top_cut else above_crown, spread)
    above_floor = camera.height_m + _RANGES * bottom
    yield "floor", _agrees(above_floor, np.where(above_floor < 0, spread, np.inf if bottom_cut else 2 * spread))


def _width(fills_height: bool, seen: float) -> float:
    """An adult's width in metres. Very near, the view misses the stride and the arms' swing."""
    return float(np.interp(seen, (0.35, 0.6), (0.52, 0.44))) if fills_height else 0.56


def _lying(camera: Camera, box: Box, bearing: float) -> Range | None:
    """Someone whose whole box is at floor level. The range is then to their nearest part."""
    top, bottom, width = _span(camera, box)
    _, top_cut, _, bottom_cut = camera.cut(box)
    if camera.height_m is None:
        if top_cut or bottom_cut or box.width < 1.5 * box.height:
            return None
        # Seen end on, a body is much shorter than its stature.
        return Range(1.1 / width, 0.4 / width, 2.0 / width, bearing, "box")
    if bottom > -2 * _PITCH_DOUBT or top_cut:
        return None
    floor = camera.height_m / -bottom
    if camera.height_m + floor * top > (0.7 if box.width > box.height else 0.55) or (bottom_cut and top > 0.4 * bottom):
        return None
    near, far = (camera.height_m / (doubt * _PITCH_DOUBT - bottom) for doubt in (3, -1))
    if bottom_cut:
        # The rest of the body is below the view.
        return Range(max(floor - 0.8, _TOO_CLOSE_M), max(floor - _ADULT_M, _TOO_CLOSE_M), far, bearing, "floor")
    return Range(floor, 0.85 * near, far, bearing, "floor")


def _from_depth(frame: Frame, box: Box, landmarks: Landmarks | None, bearing: float) -> Range | None:
    if frame.depth is None:
        return None
    camera, steps = frame.camera, np.linspace(0.2, 0.8, 12)
    across, down = (axis.reshape(-1, 1) for axis in np.meshgrid(steps, steps))
    on_trunk = landmarks is not None and shoulders_in_view(camera, landmarks)
    corners = np.array([box[:2], (box.x1, box.y0), (box.x0, box.y1), box[2:]])
    if landmarks and on_trunk:
        corners = landmarks.pixels[SHOULDERS + HIPS]
    upper, lower = (corners[i] + across * (corners[i + 1] - corners[i]) for i in (0, 2))
    pixels = (upper + down * (lower - upper)).clip(0, (camera.lens.width - 1, camera.lens.height - 1))
    columns, rows = (pixels * frame.depth.shape[::-1] / (camera.lens.width, camera.lens.height)).astype(int).T
    readings = frame.depth[rows, columns]
    if np.isneginf(readings).mean() > 0.1:
        return Range(2 * _TOO_CLOSE_M, 0.0, 0.5, bearing, "depth")
    valid = np.isfinite(readings)
    # In 16-bit depth a body that is too close leaves a hole, with the wall behind it around the edge.
    if valid.mean() < 0.6:
        return None
    level = camera.rays(pixels[valid])
    ranges = readings[valid] / camera.optical_rays(pixels[valid])[:, 2] * np.hypot(level[:, 0], level[:, 1])
    near, metres, far = np.percentile(ranges, (15, 50, 75) if on_trunk else (5, 25, 40)).tolist()
    return Range(metres, max(0.97 * near - 0.05, 0.0), 1.03 * far + 0.05, bearing, "depth")
