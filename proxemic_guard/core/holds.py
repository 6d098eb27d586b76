"""Lost is not gone: who has vanished close by, until they are seen again."""

from collections.abc import Iterable, Sequence

import numpy as np

from proxemic_guard.core.camera import Camera
from proxemic_guard.core.separation import Assessment
from proxemic_guard.core.settings import GuardSettings
from proxemic_guard.core.tracking import Track

_SAME_PLACE_M = 0.8
_REAPPEARS_M = 1.5
_OVERLAP_S = 1.0
"""Someone's new track may begin this long before their old one was last seen."""


class Holds:
    def __init__(self, settings: GuardSettings) -> None:
        self._within = settings.motion.lost_m + settings.camera.edge_offset_m
        self.lost: list[Track] = []

    def would_hold(self, one: Assessment) -> bool:
        """Whether this person's vanishing would hold the robot."""
        return one.near < self._within and one.in_path and _real(one.track)

    def update(self, gone: Iterable[Assessment], present: Sequence[Assessment], camera: Camera) -> None:
        for one in filter(self.would_hold, gone):
            # A neighbour in the path hides them, or is them under another id, and holds the robot anyway.
            covered = any(
                self.would_hold(other) and _apart(one.track, other.track) < _SAME_PLACE_M for other in present
            )
            if not covered and not _left_by_the_side(one.track, camera):
                self.lost.append(one.track)
        self.lost = [track for track in self.lost if not any(_returns(track, other) for other in present)]


def _real(track: Track) -> bool:
    return track.confirmed and track.has_body and not track.dismissed


def _apart(one: Track, other: Track) -> float:
    return float(np.linalg.norm(one.position - other.position))


def _returns(lost: Track, other: Assessment) -> bool:
    """Neither a bystander who was there all along, nor a flicker, is the one who vanished."""
    near = _apart(lost, other.track) < (_REAPPEARS_M if other.in_path else _SAME_PLACE_M)
    return near and _real(other.track) and other.track.born >= lost.stamp - _OVERLAP_S


def _left_by_the_side(track: Track, camera: Camera) -> bool:
    box = track.sighting.box
    left_cut, _, right_cut, _ = camera.cut(box)
    return left_cut != right_cut and abs(box.centre[0] / camera.lens.width - 0.5) > 0.25
