import math

import cv2
import numpy as np
import pytest

from proxemic_guard.core.camera import Calibration, Camera, Frame
from proxemic_guard.core.ranging import measure
from proxemic_guard.core.settings import CameraSettings
from proxemic_guard.core.values import Box

POINTS = np.array([[0.5, 0.2, 2], [-0.9, -0.4, 1.5], [0.1, 0.6, 1]])
K = np.array([[400.0, 0, 330], [0, 410, 230], [0, 0, 1]])
RGB = np.zeros((480, 640, 3), np.uint8)


@pytest.mark.parametrize("model", ["pinhole", "fisheye"])
def test_rays_undo_opencvs_projection(model):
    terms = np.array([-0.2, 0.05, 0.001, 0.001])
    project = cv2.fisheye.projectPoints if model == "fisheye" else cv2.projectPoints
    pixels = project(POINTS[None], np.zeros(3), np.zeros(3), K, terms)[0].reshape(-1, 2)
    camera = Camera(Calibration(640, 480, 400, 410, 330, 230, model, tuple(terms)), "")
    assert camera.optical_rays(pixels) == pytest.approx(POINTS / np.linalg.norm(POINTS, axis=1)[:, None], abs=2e-3)


def test_a_panorama_follows_jrdbs_formula():
    camera, (x, y, z) = Camera.choose(CameraSettings(), 3760, 480), (-2.0, 0.5, 0.4)
    pixel = 3760 * (0.5 + math.atan2(-y, x) / math.tau), 210 - 485.78 * z / math.hypot(x, y)
    assert camera.rays([pixel])[0] == pytest.approx(np.array([x, y, z]) / math.hypot(x, y, z))


@pytest.mark.parametrize(
    ("info", "problem"),
    [
        (Calibration(640, 480, 0, 0, 0, 0), "focal length is zero"),
        (Calibration(1280, 720, 900, 900, 640, 360), "is for 1280x720"),
        (Calibration(640, 480, 500, 500, 639, 511), "principal point"),
    ],
)
def test_a_useless_calibration_gives_a_declared_fallback(info, problem):
    camera = Camera.choose(CameraSettings(), 640, 480, info)
    assert not camera.calibrated
    assert camera.origin.startswith("assumed 70 degree")
    assert problem in camera.origin


def standing(distance, stature, depth=None, height=1.0):
    camera = Camera.choose(CameraSettings(fx=400, height_m=height), 640, 480)
    scale, half = 400 / (distance + 0.1), 0.16 * stature
    box = Box(320 - half * scale, 240 - (stature - 1) * scale, 320 + half * scale, 240 + scale)
    return measure(Frame(RGB, camera, 0, depth), camera.clip(box), None)


@pytest.mark.parametrize("stature", [1.05, 1.55, 1.9])
@pytest.mark.parametrize("distance", [2.0, 3.0, 5.0])
def test_feet_on_the_floor_range_children_and_adults(distance, stature):
    seen = standing(distance, stature)
    assert seen.near <= distance <= seen.far
    assert seen.metres == pytest.approx(distance, rel=0.2)


def test_a_body_that_fills_the_frame_is_near():
    assert standing(0.4, 1.7).metres < 0.6


@pytest.mark.parametrize(
    ("value", "source", "most"),
    [(2.0, "depth", 2.1), (-np.inf, "depth", 0.3), (np.nan, "box+floor", 2.3), (9.0, "box+floor", 2.3)],
)
def test_depth_is_used_unless_it_is_missing_or_background(value, source, most):
    seen = standing(2.0, 1.7, np.full((240, 320), value, np.float32))
    assert seen.source == source
    assert seen.metres <= most
