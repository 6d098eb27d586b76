"""The closed loop: the rendered view goes to the guard, and the arbiter's output drives a base with braking limits."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from nav_msgs.msg import Odometry
from sensor_msgs.msg import CameraInfo

from proxemic_guard.core.settings import RobotSettings
from proxemic_guard.replay.simulator.render import Block, Figure, Lens, renderer
from proxemic_guard.replay.simulator.scenarios import START_S as GO_S
from proxemic_guard.replay.simulator.scenarios import STEP_S, World
from proxemic_guard.replay.sources import START_S, Message, Recording
from proxemic_guard.ros import messages, pictures

_ACCELERATION_MPS2 = 0.5
_LENGTH_M = 0.6
_IDEAL_REACH_M = 2.0


class Step(NamedTuple):
    time: float
    speed: float
    allowed: float
    separation: float
    """From the robot's outline to the nearest trunk."""
    ahead: float
    """The same, among people ahead of the robot's front."""
    in_path: float
    """The same, among those in the strip that it sweeps."""


class Episode:
    def __init__(self, world: World, robot: RobotSettings) -> None:
        self.world, self.steps, self._robot = world, list[Step](), robot
        self.figures: list[Figure] = []

    def unguarded(self) -> "Episode":
        deque(self._run(lambda: self._commanded), maxlen=0)
        return self

    def ideal(self) -> "Episode":
        """The best that this camera and these brakes allow: it brakes the instant anyone's middle comes into view."""
        world, limit = self.world, math.tan(math.radians(self.world.lens.hfov_deg) / 2)

        def allowed() -> float:
            seen = (
                abs(f.y) < limit * (f.x - world.x) < limit * _IDEAL_REACH_M and self._in_view(f) for f in self.figures
            )
            return 0.0 if any(seen) else self._commanded

        deque(self._run(allowed), maxlen=0)
        return self

    def recording(self, allowed: Callable[[], float]) -> Recording:
        """Each message is made only when it is asked for, from what the arbiter allows by then."""
        lens = self.world.lens
        settings = {"camera.height_m": lens.height_m, "camera.pitch_deg": lens.pitch_deg}
        return Recording(
            f"{self.world.kind}-{self.world.seed}", 0, self._messages(allowed), settings, has_commands=True
        )

    @property
    def _commanded(self) -> float:
        return self.world.speed * (self.world.time >= GO_S)

    def _messages(self, allowed: Callable[[], float]) -> Iterator[Message]:
        world = self.world
        for index, speed in enumerate(self._run(allowed)):
            time = START_S + world.time
            yield Message(time, "cmd_vel", messages.as_command((self._commanded, 0, 0, 0, 0, 0), None))
            if index % 2 == 0:
                odometry = Odometry(header=messages.header(time, "odom"))
                odometry.twist.twist.linear.x = float(speed)
                yield Message(time, "odom", odometry)
                if index % 30 == 0:
                    yield Message(time, "camera_info", camera_info(world.lens, time))
                rgb = renderer(world.lens).draw(world.room, self.figures, world.blocks, world.x, frame=index // 2)
                yield Message(time, "image", pictures.as_image(rgb, messages.header(time, "camera")))

    def _run(self, allowed: Callable[[], float]) -> Iterator[float]:
        world, speed = self.world, 0.0
        delayed = deque([0.0] * round(self._robot.response_s / STEP_S))
        while world.x < world.goal and world.time < world.duration - STEP_S / 2:
            self.figures = [next(script) for script in world.scripts]
            yield speed
            delayed.append(allowed())
            self.steps.append(Step(world.time, speed, delayed[-1], *self._distances()))
            change = np.clip(delayed.popleft() - speed, -self._robot.braking_mps2 * STEP_S, _ACCELERATION_MPS2 * STEP_S)
            speed += float(change)
            world.x, world.time = world.x + speed * STEP_S, len(self.steps) * STEP_S

    def _distances(self) -> tuple[float, float, float]:
        world, half = self.world, self._robot.width_m / 2
        separation = ahead = in_path = math.inf
        for figure in self.figures:
            x, y = figure.nearest_point(world.x, float(np.clip(figure.y, -half, half))) + np.array(
                [0, np.clip(figure.y, -half, half)]
            )
            gap = math.hypot(max(x, -_LENGTH_M - x, 0), max(abs(y) - half, 0))
            separation = min(separation, gap)
            if x > 0:
                ahead = min(ahead, gap)
            if x > 0 and abs(y) < half:
                in_path = min(in_path, gap)
        return separation, ahead, in_path

    def _in_view(self, figure: Figure) -> bool:
        x = self.world.x
        return self.world.lens.box(figure, x) is not None and not any(_hides(b, x, figure) for b in self.world.blocks)

    def truth(self) -> dict[str, Any]:
        """Of the present picture, in a manifest's columns."""
        world = self.world
        seen = [(float(np.hypot(*f.nearest_point(world.x, 0))), f) for f in self.figures if self._in_view(f)]
        distance, figure = min(seen, key=lambda pair: pair[0], default=(None, None))
        row: dict[str, Any] = {
            "time": round(world.time, 4),
            "distance_m": distance and round(distance, 3),
            "scenario": world.kind,
        }
        row |= {"camera_height": world.lens.height_m, "camera_pitch": world.lens.pitch_deg, **world.tags}
        if box := figure and world.lens.box(figure, world.x):
            row |= dict(zip(("x0", "y0", "x1", "y1"), (round(edge, 1) for edge in box), strict=True))
        else:
            row["level"] = "minimum"
        if world.tags:
            row["hazard"] = world.onset is not None and world.time >= world.onset - STEP_S / 2
        return row


def _hides(block: Block, x: float, figure: Figure) -> bool:
    """Whether a wall across the hall stands between the camera and someone."""
    across, side, _ = block.centre
    crossing = figure.y * (across - x) / (figure.x - x) if x < across < figure.x else math.inf
    return block.size[2] > 2 and abs(crossing - side) < block.size[1] / 2


def camera_info(lens: Lens, time: float) -> CameraInfo:
    info = CameraInfo(header=messages.header(time, "camera"), width=lens.width, height=lens.height)
    info.k = [lens.fx, 0.0, lens.width / 2, 0.0, lens.fx, lens.height / 2, 0.0, 0.0, 1.0]
    return info
