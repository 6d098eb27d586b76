"""The guard's one complete decision, and its codec."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from proxemic_guard.core.values import Action, Box, Gesture, Level, Motion


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Person(Value):
    id: int
    box: Box
    head: Box
    score: float
    danger_level: Level
    distance_m: float
    near_m: float
    far_m: float
    range_source: str
    x_m: float
    """Ahead of the robot's edge below the camera, along the robot's axes."""
    y_m: float
    closing_mps: float | None
    time_to_collision_s: float | None
    in_path: bool
    gesture: Gesture
    dismissed: bool


class VlmAnswer(Value):
    """What the VLM said about one frame. A field is None, or `unknown`, where it was not asked or did not parse."""

    stamp: float
    danger_level: Level = "unknown"
    zone: str | None = None
    distance_m: float | None = None
    box: Box | None = None
    grounded: bool | None = None
    """Whether its box is on someone whom the detector found."""
    gesture: Gesture | None = None
    safety_action: Action | None = None
    alarms: dict[str, Annotated[float, Field(ge=0, le=1)]] = {}
    """For each question, the probability of its alarming answer."""
    parsed: bool = True
    text: str = ""


class Verdict(Value):
    version: Literal[1] = 1
    run: str
    """Changes when the guard starts afresh, and so has forgotten who was there."""
    stamp: float
    """Of the newest frame used."""
    issued: float
    danger_level: Level
    motion: Motion
    reason: str
    detail: str = ""
    speed_cap_mps: Annotated[float, Field(ge=0)]
    distance_m: float | None = None
    box: Box | None = None
    people: tuple[Person, ...] = ()
    """The most endangered first."""
    detected: bool = False
    """Whether `people` comes from the detector: not while blind, or under `vlm_only`."""
    gesture: Gesture = "none"
    safety_action: Action = "safe_neutral"
    presence: Literal["clear", "near", "lost"] = "clear"
    """Whether someone is, or vanished, close by in the path."""
    watched_rad: tuple[float, ...] = ()
    """The directions of travel that this verdict covers."""
    latency_s: float = 0.0
    calibration: str = ""

    @model_validator(mode="after")
    def _consistent(self) -> "Verdict":
        if (self.blind or self.presence == "lost") and self.motion != "stop":
            raise ValueError("a blind guard, or one that has lost someone, must say stop")
        return self

    @property
    def blind(self) -> bool:
        return self.danger_level == "unknown"


_TEXT = {"run", "danger_level", "motion", "reason", "detail", "gesture", "safety_action", "presence", "calibration"}


def to_pairs(values: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Words stay as they are; everything else is JSON."""
    return [(key, value if isinstance(value, str) else json.dumps(value)) for key, value in values.items()]


def from_pairs(pairs: Mapping[str, str]) -> Verdict:
    """Raises ValueError for anything but a whole, consistent verdict."""
    if missing := Verdict.model_fields.keys() - pairs.keys():
        raise ValueError(f"missing {', '.join(sorted(missing))}")
    return Verdict.model_validate({key: text if key in _TEXT else json.loads(text) for key, text in pairs.items()})
