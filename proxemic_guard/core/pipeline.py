"""Who works on which frame. The newest frame wins, and nothing queues behind inference.

Four workers run side by side: one decodes each frame and follows known people, one searches for
new people, one sweeps for what the search misses, and one asks the VLM.
"""

import math
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, NamedTuple, Protocol

from proxemic_guard.core.camera import Frame
from proxemic_guard.core.clock import Now
from proxemic_guard.core.guard import Guard
from proxemic_guard.core.health import Look, look_at
from proxemic_guard.core.values import Array, Box, Fault, Sighting
from proxemic_guard.core.verdict import VlmAnswer

WORKERS = ("follow", "search", "sweep", "vlm")
_SWEEP_HZ = 3.0
_SWEEP_LASTS_S = 1.5
_JITTER_S = 0.005
"""A frame that comes this much too early for a rate is not passed over."""
Search = Literal["still", "full", "glance"]
"""A glance is quicker, and finds only those who are near."""


class UndecodableError(Exception):
    """A message holds no picture that we can read."""


class Perception(Protocol):
    def search(
        self, frame: Frame, known: Sequence[Sighting], tracked: Sequence[Box], swept: Sequence[Sighting], kind: Search
    ) -> list[Sighting]:
        """Everyone in the frame, given those who are followed, every track's box, and the last sweep."""

    def sweep(self, frame: Frame, turn: int | None) -> list[Sighting]:
        """What a search misses: people lying or filling the view, and close hands. `turn` is None for a still."""

    def follow(self, frame: Frame, known: Mapping[int, Sighting]) -> dict[int, Sighting]:
        """Those of the known people who can be found from where they last were."""


class Vlm(Protocol):
    def ask(self, pictures: Sequence[Array], stamp: float, scenario: str) -> VlmAnswer:
        """About the last picture; any before it are the past."""


class Worker(Protocol):
    """Runs one job at a time."""

    @property
    def busy(self) -> bool: ...

    def submit(self, job: Callable[[], Any], then: Callable[[Future[Any], Now], None], now: Now) -> None:
        """`then` is called on the node's thread, with the finished job."""


@dataclass(frozen=True)
class Shot:
    taken: Now
    load: Callable[[], Frame]
    header: Any
    """Passed along untouched, to be put on the results."""


class Searched(NamedTuple):
    header: Any
    frame: Frame
    people: Sequence[Sighting]


@dataclass
class Pipeline:
    guard: Guard
    perception: Perception | None
    vlm: Vlm | None
    workers: Mapping[str, Worker]
    """By the names in WORKERS."""
    changed: Callable[[], None]
    answered: Callable[[VlmAnswer | Exception, Shot], None]
    still: bool = False
    newest: tuple[Shot, Frame] | None = None
    shown: Searched | None = None
    """The newest frame in which the heads to blur are known."""
    searching: Search = "full"
    """The kind of the latest search."""
    counts: Counter[str] = field(default_factory=Counter)
    _waiting: Shot | None = None
    _newest_since: float = 0.0
    _may_glance: bool = False
    _sweep: tuple[float, list[Sighting]] = (0.0, [])
    _begun: dict[str, tuple[float, float]] = field(default_factory=dict)
    _past: deque[Frame] = field(default_factory=deque)
    _history: deque[tuple[float, list[Box]]] = field(default_factory=lambda: deque(maxlen=1000))

    def offer(self, stamp: float, load: Callable[[float], Frame], header: Any, now: Now) -> None:
        self.counts["received"] += 1
        if taken := self.guard.health.admit(stamp, now):
            self._waiting = Shot(taken, lambda: load(taken.ros), header)
        self.pump(now)

    def pump(self, now: Now) -> None:
        """Give each idle worker the newest frame."""
        if self._waiting and not self.workers["follow"].busy:
            shot, self._waiting = self._waiting, None
            known = self._known(shot.taken.ros)
            self.workers["follow"].submit(partial(self._follow, shot, known), partial(self._followed, shot), now)
        if not self.newest:
            return
        newest, frame = self.newest
        perception, vlm, settings = self.perception, self.vlm, self.guard.settings
        if perception and self._due("sweep", _SWEEP_HZ, newest, now):
            turn = None if self.still else self.counts["sweeps"]
            self.guard.health.sweeping(now)
            self.workers["sweep"].submit(partial(perception.sweep, frame, turn), partial(self._swept, newest), now)
        # The first search ends `starting`, so it must take in whoever only a sweep finds.
        ready = self.counts["sweeps"] and not self._next_frame_is_nearer(now)
        if perception and ready and self._due("search", settings.detector.rate_hz, newest, now):
            self._search(perception, newest, frame, now)
        if vlm and self._due("vlm", settings.vlm.rate_hz, newest, now):
            pictures = [self._past[0].rgb, frame.rgb] if settings.vlm.window_s else [frame.rgb]
            scenario = self.guard.scenario.description
            self.workers["vlm"].submit(
                partial(vlm.ask, pictures, frame.stamp, scenario), partial(self._asked, newest), now
            )

    def _next_frame_is_nearer(self, now: Now) -> bool:
        """A search that starts just before a frame comes keeps whoever is in that frame waiting for two."""
        period = self.guard.health.frame_period
        return period / 2 < now.steady - self._newest_since < 1.5 * period

    def _search(self, perception: Perception, shot: Shot, frame: Frame, now: Now) -> None:
        ended, swept = self._sweep
        # A sweep stands until the next, but its gestures were seen once.
        self._sweep = ended, [replace(one, gesture=None) for one in swept]
        swept = swept if frame.stamp - ended <= _SWEEP_LASTS_S else []
        people = list(self._known(frame.stamp).values())
        boxes = [track.sighting.box for track in self.guard.tracker.tracks]
        self.searching = "still" if self.still else "glance" if self._may_glance and not boxes else "full"
        job = partial(perception.search, frame, people, boxes, swept, self.searching)
        self.workers["search"].submit(job, partial(self._searched, shot, frame), now)

    def _due(self, name: str, rate_hz: float, shot: Shot, now: Now) -> bool:
        began, frame_time = self._begun.get(name, (-math.inf, -math.inf))
        due = began + 1 / rate_hz
        if self.workers[name].busy or shot.taken.steady == frame_time or now.steady < due - _JITTER_S:
            return False
        self._begun[name] = max(now.steady, due), shot.taken.steady
        return True

    def _known(self, stamp: float) -> dict[int, Sighting]:
        return self.guard.tracker.followable(self.newest[1].camera, stamp) if self.newest else {}

    def _follow(self, shot: Shot, known: Mapping[int, Sighting]) -> tuple[Frame, Look, dict[int, Sighting]]:
        frame = shot.load()
        return frame, look_at(frame.rgb), self.perception.follow(frame, known) if self.perception else {}

    def _followed(self, shot: Shot, job: Future[Any], now: Now) -> None:
        if error := job.exception():
            name = "undecodable" if isinstance(error, UndecodableError) else "detector_failed"
            self.guard.health.saw(Fault(name, str(error)), shot.taken)
        else:
            frame, look, sightings = job.result()
            if self.guard.health.saw(look, shot.taken):
                self.counts["processed"] += 1
                self.newest, self._newest_since = (shot, frame), now.steady
                self.guard.followed(sightings, frame.camera, frame.stamp, now)
                self._remember(frame)
                self.shown = self.shown if self.perception else Searched(shot.header, frame, [])
        self.changed()
        self.pump(now)

    def _remember(self, frame: Frame) -> None:
        """The window of frames for the VLM, at no more than ten a second."""
        if not self._past or frame.stamp - self._past[-1].stamp >= 0.1:
            self._past.append(frame)
        while len(self._past) > 1 and frame.stamp - self._past[1].stamp >= self.guard.settings.vlm.window_s:
            self._past.popleft()

    def _swept(self, shot: Shot, job: Future[Any], now: Now) -> None:
        self.counts["sweeps"] += 1
        error = job.exception()
        self.guard.health.swept(Fault("detector_failed", str(error)) if error else None)
        stamp = shot.taken.ros
        # A sweep stands for a while, and would leave a ghost behind anyone whom the search has too.
        news = [one for one in ([] if error else job.result()) if not self.guard.tracker.explains(one, stamp)]
        self._sweep = now.ros, [replace(one, swept=stamp) for one in news]
        self.pump(now)

    def _searched(self, shot: Shot, frame: Frame, job: Future[Any], now: Now) -> None:
        self.counts["searches"] += 1
        kind, before, error = self.searching, self.guard.tracker.state(), job.exception()
        # With nobody in view the robot is at its fastest. If searches then skip frames, every other one is a glance.
        allowed = max(self.guard.health.frame_period, 1 / self.guard.settings.detector.rate_hz)
        self._may_glance = kind == "full" and not error and now.steady - self._begun["search"][0] > allowed
        if error:
            self.guard.health.searched(shot.taken, Fault("detector_failed", str(error)))
        else:
            self.guard.searched(job.result(), frame.camera, shot.taken, now, glance=kind == "glance")
            self.shown = self.shown if kind == "glance" else Searched(shot.header, frame, job.result())
            self._history.append((frame.stamp, [track.box_at(frame.stamp) for track in self.guard.tracker.tracks]))
        # Most searches only confirm what following has already published.
        if error or self.counts["searches"] == 1 or self.guard.tracker.state() != before:
            self.changed()
        self.pump(now)

    def _asked(self, shot: Shot, job: Future[Any], now: Now) -> None:
        try:
            answer: VlmAnswer = job.result()
        except Exception as error:
            self.counts["vlm_failures"] += 1
            self.guard.authority.out = True
            self.answered(error, shot)
        else:
            self.counts.update(vlm_answers=1, vlm_unparsed=not answer.parsed)
            if self._history:
                _, boxes = min(self._history, key=lambda entry: abs(entry[0] - answer.stamp))
                grounded = answer.box is not None and any(answer.box.iou(box) >= 0.3 for box in boxes)
                answer = answer.model_copy(update={"grounded": grounded})
            self.guard.authority.hear(answer)
            self.answered(answer, shot)
        self.changed()
        self.pump(now)
