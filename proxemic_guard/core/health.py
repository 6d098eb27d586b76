"""Whether the guard can see: every way of being blind, under its own name."""

import math
import statistics
from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from proxemic_guard.core.clock import Now
from proxemic_guard.core.settings import GuardSettings
from proxemic_guard.core.values import Array, Fault

_EARLY_S = 0.1
_COVERED_WITHIN_S = 0.3


class Look(NamedTuple):
    """A picture in a few numbers."""

    darkest: float
    brightest: float
    colour: tuple[float, ...]
    structure: float
    """Share of the picture that has edges."""
    sample: bytes


def look_at(rgb: Array) -> Look:
    sample = cv2.resize(rgb, (256, 192), interpolation=cv2.INTER_NEAREST)
    # Averaging takes out sensor noise, and the second derivative takes out smooth shading.
    small = cv2.resize(sample, (64, 48), interpolation=cv2.INTER_AREA)
    grey = cv2.cvtColor(small.astype(np.float32), cv2.COLOR_RGB2GRAY)
    edges = np.abs(cv2.Laplacian(cv2.blur(grey, (2, 2)), cv2.CV_32F, borderType=cv2.BORDER_REPLICATE)) > 6
    darkest, brightest = np.percentile(grey, (2, 98)).tolist()
    structure = edges.reshape(6, 8, 8, 8).sum((1, 3)) >= 3
    return Look(darkest, brightest, cv2.mean(small)[:3], float(structure.mean()), sample.tobytes())


class Health:
    def __init__(self, settings: GuardSettings) -> None:
        self._camera = settings.camera
        self._search_timeout = None if settings.vlm_only else settings.detector.timeout_s
        self._newest = -math.inf
        self._refusal: tuple[Fault, float] | None = None
        self._good: Now | None = None
        self._searched: Now | None = None
        self._picture: Fault | None = None
        self._search: Fault | None = None
        self._sweep: Fault | None = None
        self._sweeping: Now | None = None
        self._sample = b""
        self._repeated: float | None = None
        self._structured, self._covered = -math.inf, False
        self._gaps: deque[float] = deque(maxlen=10)

    @property
    def frame_gap(self) -> float:
        """The longest recent wait from one usable frame to the next."""
        return max(self._gaps, default=0.0)

    @property
    def frame_period(self) -> float:
        """The usual wait."""
        return statistics.median(self._gaps or [0.0])

    def admit(self, stamp: float, now: Now) -> Now | None:
        """When a frame arrived and was taken, or None if its stamp rules it out."""
        if not self._camera.trust_stamps:
            return now
        taken = stamp + self._camera.stamp_offset_s
        age = now.ros - taken
        offset = f"if that is constant, set camera.stamp_offset_s to {now.ros - stamp:.2f}"
        if stamp == 0:
            fault = Fault("stamp_zero", "pictures carry no stamp; set camera.trust_stamps to false")
        elif taken <= self._newest:
            fault = Fault("stamp_frozen", "stamps do not advance; fix the driver, or set camera.trust_stamps to false")
        elif age < -_EARLY_S:
            fault = Fault("stamp_future", f"stamps are {-age:.2f} s ahead; check use_sim_time and, {offset}")
        elif age > self._camera.timeout_s:
            fault = Fault("stamp_late", f"stamps are {age:.2f} s behind; check use_sim_time and, {offset}")
        else:
            self._newest, self._refusal = taken, None
            return Now(now.steady, min(taken, now.ros))
        self._refusal = fault, now.steady
        return None

    def saw(self, look: Look | Fault, taken: Now) -> bool:
        """Whether an admitted frame is usable."""
        self._picture = look if isinstance(look, Fault) else self._judge(look, taken.steady)
        if self._picture or isinstance(look, Fault):
            return False
        # A real sensor never gives the same picture twice, so a repeat says nothing about the present.
        repeat = look.sample == self._sample and not self._camera.noise_free
        self._sample, self._repeated = look.sample, taken.steady if repeat else None
        if repeat:
            return False
        if self._good:
            self._gaps.append(min(taken.steady - self._good.steady, self._camera.timeout_s))
        self._good = taken
        return True

    def searched(self, taken: Now, fault: Fault | None = None) -> None:
        self._search = fault
        if not fault:
            self._searched = taken

    def sweeping(self, since: Now) -> None:
        self._sweeping = since

    def swept(self, fault: Fault | None = None) -> None:
        self._sweep, self._sweeping = fault, None

    def fault(self, now: Now) -> Fault | None:
        timeout = self._camera.timeout_s
        if self._good is None or _age(self._good, now) > timeout:
            if self._refusal and now.steady - self._refusal[1] <= timeout:
                return self._refusal[0]
            if self._picture:
                return self._picture
            if self._good is None:
                return Fault("no_frame", "no picture has arrived; check the topic `image`")
            if self._repeated and now.steady - self._repeated <= timeout:
                return Fault("frozen", "the picture repeats exactly; for a simulator, set camera.noise_free")
            return Fault("stale", f"the newest usable picture is over {timeout:g} s old")
        if (fault := self._picture or self._search or self._sweep) or self._search_timeout is None:
            return fault
        if self._searched is None:
            return Fault("starting", "the first sweep and search are under way")
        if max(_age(self._searched, now), _age(self._sweeping or now, now)) > self._search_timeout:
            return Fault("detector_stalled", f"no search has finished within {self._search_timeout:g} s")
        return None

    def _judge(self, look: Look, time: float) -> Fault | None:
        if look.structure > 0.5:
            self._structured = time
        self._covered &= look.structure < 0.03
        if look.brightest < 14:
            return Fault("black", "the picture is black")
        if look.darkest > 240:
            return Fault("washed_out", "the picture is white")
        if look.structure < 0.03:
            # A plain wall is lit, and comes into view gradually. A cover is dark, glows red through skin, or is sudden.
            red, green, blue = look.colour
            self._covered |= time - self._structured <= _COVERED_WITHIN_S
            if self._covered or look.brightest < 60 or red > 2.2 * max(green, blue):
                return Fault("covered", "the picture has no detail; uncover the lens")
        return None


def _age(then: Now, now: Now) -> float:
    return max(now.steady - then.steady, now.ros - then.ros)
