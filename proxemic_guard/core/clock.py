"""Time as the logic receives it."""

from typing import NamedTuple

_JUMP_S = 1.0


class Now(NamedTuple):
    steady: float
    """Never jumps or pauses: says whether a source is alive."""
    ros: float
    """The clock of message stamps: says whether a message is current."""


class ClockWatch:
    """Notices a ROS clock that jumps or stands still."""

    def __init__(self) -> None:
        self._advanced: Now | None = None

    def jumped(self, now: Now) -> bool:
        before = self._advanced or now
        if now.ros != before.ros or self._advanced is None:
            self._advanced = now
        return not 0 <= now.ros - before.ros <= now.steady - before.steady + _JUMP_S

    def stalled(self, now: Now, timeout: float) -> bool:
        """Simulated time is zero until the first /clock."""
        return self._advanced is None or now.ros == 0 or now.steady - self._advanced.steady > timeout
