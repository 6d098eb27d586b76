"""A guard that is shown people at known places."""

import math

from support import at

from proxemic_guard import stored
from proxemic_guard.core.camera import Camera
from proxemic_guard.core.guard import Guard
from proxemic_guard.core.health import Look
from proxemic_guard.core.settings import GuardSettings, build
from proxemic_guard.core.values import Box, Range, Sighting
from proxemic_guard.core.verdict import VlmAnswer

STEP = 0.1


class Scene:
    def __init__(self, calibrations=(), **values):
        settings = build(GuardSettings, {"camera.noise_free": True, "camera.hfov_deg": 90, **values})
        self.guard = Guard(settings, stored.load_policy(settings).scenario(settings.scenario), calibrations, "run")
        self.camera, self.time = Camera.choose(settings.camera, 640, 480), 0.0

    def sighting(self, x, y=0.0, gesture=None, source="box"):
        distance, column, half = math.hypot(x, y), 320 - 320 * y / x, 80 / x
        box = self.camera.clip(Box(column - half, 240 - 3 * half, column + half, 240 + 3 * half))
        return Sighting(
            box, 0.99, Range(distance, 0.9 * distance, 1.1 * distance, math.atan2(y, x), source), None, gesture
        )

    def see(self, *people, speed=None):
        self.time += STEP
        now = at(self.time)
        if speed is not None:
            self.guard.moved(speed, 0, 0, now)
        self.guard.health.saw(Look(20, 200, (99, 99, 99), 1, b""), now)
        self.guard.followed({}, self.camera, now.ros, now)
        self.guard.searched([self.sighting(*one) for one in people], self.camera, now, now)
        return self.guard.decide(now)

    def hold(self, seconds, *people):
        return [self.see(*people) for _ in range(round(seconds / STEP))][-1]

    def walk(self, start, end, seconds):
        count = round(seconds / STEP)
        return [
            self.see(tuple(a + (b - a) * i / count for a, b in zip(start, end, strict=True))) for i in range(count + 1)
        ]

    def answer(self, age=0.0, **fields):
        self.guard.authority.hear(VlmAnswer(stamp=at(self.time).ros - age, **fields))
