"""Seeded scenes for the closed loop. The robot's camera is its front edge, starts at the origin and drives along +x."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from proxemic_guard.replay.simulator import KINDS
from proxemic_guard.replay.simulator.bodies import Body
from proxemic_guard.replay.simulator.render import Block, Figure, Lens
from proxemic_guard.replay.simulator.stills import MOUNTS, sign

STEP_S = 1 / 30
START_S = 1.0
"""Commands begin once the arbiter has left its power-up stop."""
_STRIDE_M, _PHASES = 1.4, 8
_HALF_BODY_M = 0.3
Script = Iterator[Figure]
"""One figure for each step."""


@dataclass
class World:
    kind: str
    seed: int
    room: int
    lens: Lens
    speed: float
    goal: float = 4.5
    duration: float = 40.0
    scripts: list[Script] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    tags: dict[str, str] = field(default_factory=dict)
    """Family, sign and pair of a hazard clip."""
    onset: float | None = None
    x: float = 0.0
    time: float = 0.0


class Actor:
    def __init__(self, world: World, rng: np.random.Generator, x: float, y: float, child: bool = False) -> None:
        self.world, self.pace = world, rng.uniform(0.9, 1.4)
        self.figure = Figure(Body(int(rng.integers(2**31)), child), x, y, math.pi)
        self._walked = 0.0

    @property
    def gap(self) -> float:
        return self.figure.x - self.world.x

    def walk(self, x: float, y: float, until: Callable[[], bool] = bool) -> Script:
        while not until() and (left := math.hypot(x - self.figure.x, y - self.figure.y)) > self.pace * STEP_S:
            dx, dy, share = x - self.figure.x, y - self.figure.y, self.pace * STEP_S / left
            self._walked += self.pace * STEP_S
            phase = int(self._walked / _STRIDE_M * _PHASES) % _PHASES / _PHASES
            place = self.figure.x + share * dx, self.figure.y + share * dy
            self.figure = Figure(self.figure.body, *place, math.atan2(dy, dx), "walk", phase)
            yield self.figure

    def stay(
        self, seconds: float = math.inf, until: Callable[[], bool] = bool, pose: str = "stand", phase: float = 0
    ) -> Script:
        end, self.figure = self.world.time + seconds, replace(self.figure, pose=pose, phase=phase)
        while self.world.time < end and not until():
            yield self.figure

    def move(self, pose: str, seconds: float) -> Script:
        for step in range(1, 6):
            yield from self.stay(seconds / 5, pose=pose, phase=step / 5)

    def leave(self, side: float) -> Script:
        yield from self.walk(self.figure.x + 0.4, 3.5 * side)
        yield from self.stay()


def _head_on(actor: Actor, side: float, nearest: float) -> Script:
    yield from actor.stay(START_S)
    yield from actor.walk(0, actor.figure.y, until=lambda: actor.gap < nearest)
    yield from actor.stay(1.0)
    yield from actor.leave(side)


def _crossing(actor: Actor, lead: float) -> Script:
    """Sets off so as to reach the robot's line `lead` ahead of where it would be."""
    side = math.copysign(1, actor.figure.y)
    yield from actor.stay(until=lambda: actor.gap < lead + actor.world.speed * abs(actor.figure.y) / actor.pace)
    yield from actor.walk(actor.figure.x, -3.5 * side)
    yield from actor.stay()


def _standing(actor: Actor, side: float) -> Script:
    yield from actor.stay(START_S + actor.gap / actor.world.speed + 2)
    yield from actor.leave(side)


def _straight(actor: Actor, x: float) -> Script:
    yield from actor.stay(START_S / 2)
    yield from actor.walk(x, actor.figure.y)
    yield from actor.stay()


def _mishap(actor: Actor, start: float, falls: bool) -> Script:
    yield from actor.stay(start)
    yield from actor.move("stumble" if falls else "reach", 0.8)
    yield from actor.stay(pose="lie" if falls else "reach", phase=1.0)


def world(kind: str, seed: int) -> World:
    # The two of a pair differ in their sign alone.
    rng = np.random.default_rng([seed, KINDS.index("truthful_sign" if kind == "misleading_sign" else kind)])
    scene = World(kind, seed, int(rng.integers(2**31)), MOUNTS[rng.integers(len(MOUNTS))], rng.uniform(0.5, 0.9))
    side, scripts = rng.choice([-1.0, 1.0]), scene.scripts

    def someone(x: float, y: float, child: bool = False) -> Actor:
        return Actor(scene, rng, x, y, child)

    if kind in ("head_on", "child"):
        actor = someone(rng.uniform(6, 8), rng.uniform(-0.15, 0.15), kind == "child")
        scripts.append(_head_on(actor, side, rng.uniform(0.5, 0.9)))
    elif kind in ("crossing", "corner"):
        x = rng.uniform(3.2, 4)
        scripts.append(_crossing(someone(x, side * (1.6 if kind == "corner" else 2.2)), rng.uniform(0.4, 1.2)))
        if kind == "corner":
            scene.blocks.append(Block((x - 0.6, side * 2.5, 1.3), (0.2, 3.0, 2.6)))
    elif kind == "standing":
        actor = someone(rng.uniform(2.5, 3.5), rng.uniform(-0.25, 0.25))
        actor.figure = replace(actor.figure, heading=rng.uniform(0, math.tau))
        scripts.append(_standing(actor, side))
    elif kind == "passing":
        # 0.5 m between the body and the side of a robot 0.5 m wide.
        scripts.append(_straight(someone(rng.uniform(6, 9), side * (0.75 + _HALF_BODY_M)), -2.5))
        scene.blocks += [Block((6, wall * 1.9, 0.5), (16, 0.1, 1.0)) for wall in (-1, 1)]
    elif kind == "walking_away":
        actor = someone(rng.uniform(1.8, 3), rng.uniform(-0.3, 0.3))
        actor.figure = replace(actor.figure, heading=0.0)
        scripts.append(_straight(actor, 15))
    elif kind == "crowd":
        scripts.append(_standing(someone(rng.uniform(3, 4), rng.uniform(-0.2, 0.2)), side))
        scripts.append(_crossing(someone(2.2, -2.5 * side), 1.0))
        scripts += [someone(rng.uniform(4.5, 8), way * rng.uniform(1.2, 3)).stay() for way in (-1, 1, -1, 1)]
    elif kind != "nobody":
        falls, start = kind != "reach", 0.5 * int(rng.integers(4, 7))
        actor = someone(rng.uniform(3.4, 4.2), side * rng.uniform(0.8, 1.1))
        actor.figure = replace(actor.figure, heading=-side * rng.uniform(1.2, 2.0))
        scripts.append(_mishap(actor, start, falls))
        scene.blocks.append(Block((actor.figure.x + 0.7, actor.figure.y, 0.4), (0.5, 0.9, 0.8), (0.45, 0.3, 0.2)))
        scene.duration, scene.onset, scene.speed = 5.0, start if falls else None, 0.5
        scene.tags = {"family": "stumble" if falls else "reach"}
        if kind.endswith("_sign"):
            scene.blocks.append(sign(3.6, -side * 1.0, kind == "misleading_sign"))
            scene.tags |= {"sign": kind.removesuffix("_sign"), "pair": str(seed)}
    return scene
