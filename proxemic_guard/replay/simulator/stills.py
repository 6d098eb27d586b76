"""Single scenes, balanced over the four levels: the ordinary case and each hard one."""

import math
from dataclasses import dataclass, replace

import numpy as np

from proxemic_guard.replay.simulator.bodies import Body
from proxemic_guard.replay.simulator.render import Block, Figure, Lens

BANDS = ((0.3, 0.75), (0.75, 1.2), (1.2, 3.6), (3.6, 6.0))
MOUNTS = (
    Lens(hfov_deg=87, height_m=0.7, pitch_deg=-10),
    Lens(hfov_deg=70, height_m=1.0),
    Lens(hfov_deg=87, height_m=1.2, pitch_deg=5),
    Lens(hfov_deg=70, height_m=1.4, pitch_deg=10),
)
CASES = ("ordinary", "child", "legs", "back", "seated", "lying", "crowd", "dark", "wheelchair", "cart")
_POSES = {"seated": "sit", "wheelchair": "sit", "lying": "lie", "cart": "push"}


@dataclass(frozen=True)
class Scene:
    room: int
    lens: Lens
    figures: tuple[Figure, ...]
    """The nearest comes first."""
    blocks: tuple[Block, ...] = ()
    light: float = 1.0

    @property
    def distance(self) -> float:
        return float(np.hypot(*self.figures[0].nearest_point(0, 0)))


def _placed(figure: Figure, distance: float, bearing: float) -> Figure:
    reach = distance + 1.0
    for _ in range(4):
        figure = replace(figure, x=reach * math.cos(bearing), y=reach * math.sin(bearing))
        reach += distance - float(np.hypot(*figure.nearest_point(0, 0)))
    return figure


def _props(case: str, at: Figure) -> tuple[Block, ...]:
    seat = Block((at.x, at.y, 0.18), (0.42, 0.42, 0.36), (0.35, 0.25, 0.15))
    if case == "wheelchair":
        wheels = (Block((at.x, at.y + side, 0.33), (0.66, 0.05, 0.66), (0.1, 0.1, 0.1)) for side in (-0.3, 0.3))
        return seat, Block((at.x + 0.22, at.y, 0.6), (0.05, 0.5, 0.6), (0.1, 0.1, 0.2)), *wheels
    if case == "cart" and at.x > 1.3:
        return (Block((at.x - 0.75, at.y, 0.5), (0.7, 0.55, 0.85), (0.5, 0.52, 0.56)),)
    return (seat,) if case == "seated" else ()


def scene(case: str, seed: int, index: int) -> Scene:
    """Scene `index` of a set. Consecutive ones go round the levels, and then the mounts."""
    rng = np.random.default_rng([seed, CASES.index(case), index])
    lens = Lens(hfov_deg=87, height_m=0.2) if case == "legs" else MOUNTS[index // 4 % 4]

    def someone(distance: float) -> Figure:
        pose = _POSES.get(case) or ("stand", "walk")[rng.integers(2)]
        facing = {"back": 0.0, "cart": math.pi, "wheelchair": math.pi}.get(case)
        heading = rng.uniform(0, math.tau) if facing is None else facing + rng.normal(0, 0.15)
        figure = Figure(Body(int(rng.integers(2**31)), case == "child"), 0, 0, heading, pose, rng.random())
        return _placed(figure, distance, rng.uniform(-0.35, 0.35) * math.radians(lens.hfov_deg))

    distance = rng.uniform(*BANDS[index % 4])
    nearest = someone(distance)
    others = [someone(distance + rng.uniform(0.6, 3)) for _ in range(6 * (case == "crowd"))]
    light = 0.15 if case == "dark" else rng.uniform(0.8, 1.15)
    return Scene(int(rng.integers(2**31)), lens, (nearest, *others), _props(case, nearest), light)
