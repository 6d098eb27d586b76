"""Camera models: from pixels to directions, for pinhole, fisheye and 360-degree cylindrical pictures."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import cv2
import numpy as np

from proxemic_guard.core.settings import CameraSettings
from proxemic_guard.core.values import Array, Box

Model = Literal["pinhole", "fisheye", "cylinder"]
_JRDB_VERTICAL = 485.78 / 480, 210 / 480
"""Focal length and horizon row of JRDB's panorama, as shares of its height."""


@dataclass(frozen=True)
class Calibration:
    """What a CameraInfo says, after its binning and region of interest."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    model: Model = "pinhole"
    distortion: tuple[float, ...] = ()

    def problem(self, width: int, height: int) -> str | None:
        """Why it cannot describe a picture of this size."""
        if not all(map(math.isfinite, (self.fx, self.fy, *self.distortion))) or min(self.fx, self.fy) <= 0:
            return "its focal length is zero or not a number"
        if (self.width, self.height) != (width, height):
            return f"it is for {self.width}x{self.height}, and the picture is {width}x{height}"
        if not (0.25 < self.cx / width < 0.75 and 0.25 < self.cy / height < 0.75):
            return f"its principal point ({self.cx:.0f}, {self.cy:.0f}) is far from the picture's centre"
        return None


@dataclass(frozen=True)
class Camera:
    lens: Calibration
    origin: str
    """Where the calibration came from, for people to read."""
    calibrated: bool = True
    height_m: float | None = None
    pitch: float = 0.0

    @classmethod
    def choose(cls, settings: CameraSettings, width: int, height: int, info: Calibration | None = None) -> "Camera":
        """Settings win over CameraInfo; with neither, the field of view is assumed."""
        mount = settings.height_m, math.radians(settings.pitch_deg)
        model: Model = "cylinder" if settings.model == "auto" and width >= 5 * height else "pinhole"
        model = model if settings.model == "auto" else settings.model
        if model == "cylinder":
            fy, cy = settings.fy or _JRDB_VERTICAL[0] * height, settings.cy or _JRDB_VERTICAL[1] * height
            lens = Calibration(width, height, width / math.tau, fy, settings.cx or width / 2, cy, model)
            return cls(lens, "360-degree panorama" + ("" if settings.fy else " with JRDB's optics"), True, *mount)
        stated = settings.fx is not None or settings.hfov_deg is not None
        problem = info.problem(width, height) if info else None
        if info and not problem and not stated:
            return cls(info, "camera_info", True, *mount)
        half = math.radians(settings.hfov_deg or settings.assumed_hfov_deg) / 2
        fx = settings.fx or width / 2 / (half if model == "fisheye" else math.tan(half))
        centre = settings.cx or width / 2, settings.cy or height / 2
        lens = Calibration(width, height, fx, settings.fy or fx, *centre, model, settings.distortion or ())
        assumed = f"assumed {settings.assumed_hfov_deg:g} degree field of view"
        assumed += f" (camera_info ignored: {problem})" if problem else ""
        return cls(lens, "settings" if stated else assumed, stated, *mount)

    @property
    def wraps(self) -> bool:
        return self.lens.model == "cylinder"

    @cached_property
    def hfov(self) -> float:
        if self.wraps:
            return math.tau
        left, right = self.rays([(0, self.lens.cy), (self.lens.width, self.lens.cy)])
        return math.atan2(left[1], left[0]) - math.atan2(right[1], right[0])

    def optical_rays(self, pixels: Array | list[tuple[float, float]]) -> Array:
        """Unit vectors: x right, y down, z along the optical axis."""
        lens = self.lens
        plane = (np.asarray(pixels, float) - (lens.cx, lens.cy)) / (lens.fx, lens.fy)
        if lens.model == "cylinder":
            rays = np.column_stack([np.sin(plane[:, 0]), plane[:, 1], np.cos(plane[:, 0])])
        elif lens.model == "fisheye":
            # OpenCV's own inverse goes through tan(), which fails at 90 degrees off the axis.
            radius = np.maximum(np.hypot(*plane.T), 1e-9)
            angles = np.linspace(0, 2, 400)
            radii = angles * (1 + sum(k * angles ** (2 * n + 2) for n, k in enumerate(lens.distortion[:4])))
            angle = np.interp(radius, np.maximum.accumulate(radii), angles)
            rays = np.column_stack([plane * (np.sin(angle) / radius)[:, None], np.cos(angle)])
        else:
            if any(lens.distortion):
                terms = np.array([*lens.distortion, *[0.0] * 14][:14])
                plane = cv2.undistortPoints(plane[:, None], np.eye(3), terms)[:, 0]
            rays = np.column_stack([plane, np.ones(len(plane))])
        return np.asarray(rays / np.linalg.norm(rays, axis=1, keepdims=True))

    def rays(self, pixels: Array | list[tuple[float, float]]) -> Array:
        """Unit vectors in a level frame: x ahead, y left, z up."""
        cos, sin = math.cos(self.pitch), math.sin(self.pitch)
        return np.asarray(self.optical_rays(pixels) @ np.array([[0, -1, 0], [-sin, 0, -cos], [cos, 0, -sin]]))

    def cut(self, box: Box) -> tuple[bool, bool, bool, bool]:
        """Whether the picture's left, top, right and bottom edges cut the box."""
        dx, dy = 0.015 * self.lens.width, 0.025 * self.lens.height
        sides = not self.wraps
        return (
            sides and box.x0 < dx,
            box.y0 < dy,
            sides and box.x1 > self.lens.width - dx,
            box.y1 > self.lens.height - dy,
        )

    def beside(self, box: Box, other: Box) -> Box:
        """The box, moved by whole turns of a panorama to lie nearest to the other."""
        if not self.wraps:
            return box
        return box.shifted(round((other.centre[0] - box.centre[0]) / self.lens.width) * self.lens.width)

    def clip(self, box: Box) -> Box:
        width, height = self.lens.width, self.lens.height
        if self.wraps:
            box = box.shifted(box.x0 % width - box.x0)
        right = box.x1 if self.wraps else min(box.x1, width)
        return Box(max(box.x0, 0), max(box.y0, 0), right, min(box.y1, height))


@dataclass(frozen=True)
class Frame:
    rgb: Array
    camera: Camera
    stamp: float
    depth: Array | None = None
    """Metres along the optical axis, aligned with the colour. NaN is unknown, and -inf too close."""
