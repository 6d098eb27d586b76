"""Joins a picture with the calibration and the depth that belong to it."""

from collections import deque
from collections.abc import Callable
from functools import lru_cache

from sensor_msgs.msg import CameraInfo

from proxemic_guard.core.camera import Calibration, Camera, Frame
from proxemic_guard.core.pipeline import UndecodableError
from proxemic_guard.core.settings import CameraSettings
from proxemic_guard.core.values import Array
from proxemic_guard.ros import pictures
from proxemic_guard.ros.messages import stamp_of
from proxemic_guard.ros.pictures import Picture

_DEPTH_WITHIN_S = 0.1
_camera = lru_cache(maxsize=4)(Camera.choose)


class Eye:
    def __init__(self, settings: CameraSettings) -> None:
        self._settings = settings
        self._info: Calibration | None = None
        self._depths: deque[Picture] = deque(maxlen=4)
        self.depth_state = "none received"

    def calibrate(self, info: CameraInfo, image_topic: str) -> None:
        self._info = pictures.to_calibration(info, rectified="_rect" in image_topic)

    def keep_depth(self, depth: Picture) -> None:
        self._depths.append(depth)

    def loader(self, picture: Picture) -> Callable[[float], Frame]:
        """Decoding waits for a worker, since a newer picture may come first."""
        info = self._info
        depth = min(self._depths, key=lambda one: abs(stamp_of(one) - stamp_of(picture)), default=None)

        def load(stamp: float) -> Frame:
            rgb = pictures.to_rgb(picture)
            camera = _camera(self._settings, rgb.shape[1], rgb.shape[0], info)
            return Frame(rgb, camera, stamp, None if depth is None else self._aligned(depth, picture, rgb))

        return load

    def _aligned(self, depth: Picture, picture: Picture, rgb: Array) -> Array | None:
        """Colour goes on without depth that is late, unreadable or from another viewpoint."""
        frames = [one.header.frame_id.lstrip("/") for one in (depth, picture)]
        try:
            if abs(stamp_of(depth) - stamp_of(picture)) > _DEPTH_WITHIN_S:
                raise UndecodableError(f"its stamp is over {_DEPTH_WITHIN_S} s from the picture's")
            if all(frames) and frames[0] != frames[1]:
                raise UndecodableError(f"it is in frame {frames[0]}, not aligned to {frames[1]}")
            metres = pictures.to_metres(depth)
            if abs(metres.shape[0] * rgb.shape[1] / (metres.shape[1] * rgb.shape[0]) - 1) > 0.02:
                raise UndecodableError("it has another shape than the picture")
        except UndecodableError as error:
            self.depth_state = f"ignored: {error}"
            return None
        self.depth_state = "used"
        return metres
