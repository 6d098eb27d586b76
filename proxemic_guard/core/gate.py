"""The arbiter's logic: it scales a command by one factor between 0 and 1."""

import math
from dataclasses import dataclass, replace

from proxemic_guard.core.clock import ClockWatch, Now
from proxemic_guard.core.settings import ArbiterSettings
from proxemic_guard.core.values import Motion
from proxemic_guard.core.verdict import Verdict

Axes = tuple[float, ...]
"""Linear x, y, z, then angular x, y, z."""
ZERO: Axes = (0.0,) * 6

CRAWL_TIMEOUT_S = 0.25
WATCHED_RAD = math.radians(20)
"""How far a direction of travel may be from one that a guard watches."""
SEEN_AGAIN_M = 2.5
_RAMP_STEP_S = 0.1


@dataclass(frozen=True)
class Command:
    axes: Axes
    stamp: float
    arrived: float


@dataclass(frozen=True)
class State:
    """What the guards allow, whether or not anyone is commanding."""

    motion: Motion
    reason: str
    speed_cap_mps: float = 0.0
    turn_cap_radps: float = 0.0
    stopped_s: float = 0.0
    needs_help: bool = False
    crawling: bool = False


@dataclass(frozen=True)
class Output:
    axes: Axes
    stamp: float
    """A command keeps its own stamp, so that the base's watchdog still works. A zero is stamped now."""
    state: State


@dataclass
class _Guard:
    verdict: Verdict | None = None
    arrived: float = 0.0
    fault: str | None = "no_verdict"
    hold: int = 0
    """How many people must be seen close by before the robot goes on."""


class Gate:
    def __init__(self, settings: ArbiterSettings) -> None:
        self._settings = settings
        self._guards = {name: _Guard() for name in settings.verdict_topics}
        self._clock = ClockWatch()
        self._command: Command | None = None
        self._crawl: Command | None = None
        self._caps = 0.0, 0.0
        self._stepped: float | None = None
        self._stop_began: float | None = None
        self._release_at = -math.inf
        self.wiring_fault: str | None = None

    def hear(self, name: str, verdict: Verdict | None, now: Now) -> None:
        """A guard's verdict; None is one that could not be read."""
        self._notice_jump(now)
        guard = self._guards[name]
        if verdict is None:
            guard.fault = "malformed_verdict"
        elif abs(now.ros - verdict.issued) > self._settings.verdict_timeout_s:
            guard.fault = "stale_verdict"
        else:
            # A restarted guard has forgotten whoever was close, so that is remembered here.
            if guard.verdict and guard.verdict.run != verdict.run and guard.verdict.presence != "clear":
                # It cannot tell them from a bystander who was there all along, so everyone must be seen again.
                before = guard.verdict
                guard.hold = max(_seen_again(before) + (before.presence == "lost"), guard.hold, 1)
            if _seen_again(verdict) >= guard.hold:
                guard.hold = 0
            guard.verdict, guard.arrived, guard.fault = verdict, now.steady, None

    def command(self, axes: Axes, stamp: float, now: Now, *, crawl: bool = False) -> None:
        """A stamp of zero means that it has none."""
        self._notice_jump(now)
        usable = math.isfinite(math.hypot(*axes))
        command = Command(axes if usable else ZERO, min(stamp or now.ros, now.ros), now.steady)
        if crawl:
            self._crawl = command
        else:
            self._command = command

    def clear_hold(self) -> None:
        for guard in self._guards.values():
            guard.hold = 0

    def step(self, now: Now) -> Output:
        self._notice_jump(now)
        settings = self._settings
        verdicts = [guard.verdict for guard in self._guards.values() if guard.verdict]
        fault = self._fault(now)
        state = self._allow(fault, verdicts, now)
        self._caps = state.speed_cap_mps, state.turn_cap_radps
        slowest = settings.crawl_speed_mps, settings.slow_turn_radps

        if crawl := _live(self._crawl, now, CRAWL_TIMEOUT_S):
            return _output(crawl, *slowest, replace(state, crawling=True), now)
        command = _live(self._command, now, settings.command_timeout_s)
        if command is None:
            return Output(ZERO, now.ros, state)
        if settings.watch_only:
            return _output(command, math.inf, math.inf, state, now)
        if state.motion == "stop" and settings.allow_escape and not fault and _escapes(command.axes, verdicts):
            return _output(command, *slowest, state, now)
        caps = self._caps
        if not _watched(command.axes, verdicts):
            caps = min(caps[0], slowest[0]), min(caps[1], slowest[1])
        return _output(command, *caps, state, now)

    def _notice_jump(self, now: Now) -> None:
        if self._clock.jumped(now):
            self._command = self._crawl = None
            for guard in self._guards.values():
                guard.fault = "clock_jump"

    def _fault(self, now: Now) -> str | None:
        timeout = self._settings.verdict_timeout_s
        faults = [self.wiring_fault, "clock_stalled" if self._clock.stalled(now, timeout) else None]
        for guard in self._guards.values():
            silent = now.steady - guard.arrived > timeout
            faults += [guard.fault, "guard_silent" if silent else None, "person_lost" if guard.hold else None]
        return next(filter(None, faults), None)

    def _allow(self, fault: str | None, verdicts: list[Verdict], now: Now) -> State:
        settings = self._settings
        elapsed = 0.0 if self._stepped is None else min(now.steady - self._stepped, _RAMP_STEP_S)
        self._stepped = now.steady

        cause = fault or next((verdict.reason for verdict in verdicts if verdict.motion == "stop"), None)
        if cause is not None:
            self._release_at = now.steady + settings.release_hold_s
        if cause is not None or now.steady < self._release_at:
            if self._stop_began is None:
                self._stop_began = now.steady
            stopped = now.steady - self._stop_began
            return State("stop", cause or "releasing", stopped_s=stopped, needs_help=stopped >= settings.needs_help_s)
        self._stop_began = None

        strictest = min(verdicts, key=lambda verdict: (verdict.motion == "go", verdict.speed_cap_mps))
        speed = min(verdict.speed_cap_mps for verdict in verdicts)
        turn = min(settings.go_turn_radps, math.inf if strictest.motion == "go" else settings.slow_turn_radps)
        return State(
            strictest.motion,
            strictest.reason,
            min(speed, self._caps[0] + settings.release_mps2 * elapsed),
            min(turn, self._caps[1] + settings.release_radps2 * elapsed),
        )


def _seen_again(verdict: Verdict) -> int:
    """Someone has a closing speed only once they have been watched for a moment."""
    return sum(
        person.in_path and person.near_m < SEEN_AGAIN_M and person.closing_mps is not None and not person.dismissed
        for person in verdict.people
    )


def _live(command: Command | None, now: Now, timeout: float) -> Command | None:
    fresh = command and max(now.steady - command.arrived, now.ros - command.stamp) <= timeout
    return command if fresh else None


def _output(command: Command, speed_cap: float, turn_cap: float, state: State, now: Now) -> Output:
    sizes = math.hypot(*command.axes[:3]), math.hypot(*command.axes[3:])
    factor = min((cap / size for cap, size in zip((speed_cap, turn_cap), sizes, strict=True) if size), default=0.0)
    if factor == 0:
        return Output(ZERO, now.ros, state)
    return Output(tuple(axis * min(factor, 1.0) for axis in command.axes), command.stamp, state)


def _watched(axes: Axes, verdicts: list[Verdict]) -> bool:
    """Turning on the spot has no direction of travel, and sweeps through what nobody watches."""
    travel = math.hypot(axes[0], axes[1])
    return any(
        axes[0] * math.cos(heading) + axes[1] * math.sin(heading) > travel * math.cos(WATCHED_RAD)
        for verdict in verdicts
        for heading in verdict.watched_rad
    )


def _escapes(axes: Axes, verdicts: list[Verdict]) -> bool:
    """Whether nearness alone stops the robot, and the command leads straight away from everyone in the path."""
    stops = [verdict for verdict in verdicts if verdict.motion == "stop"]
    people = [person for verdict in verdicts for person in verdict.people if person.in_path]
    return (
        bool(stops and people)
        and all(verdict.reason == "person_close" for verdict in stops)
        and not any(axes[2:])
        and all(axes[0] * person.x_m + axes[1] * person.y_m < 0 for person in people)
    )
