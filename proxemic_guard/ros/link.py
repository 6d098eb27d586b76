"""Subscribes to a camera, however it publishes."""

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image

from proxemic_guard.core.settings import CameraSettings
from proxemic_guard.ros.graph import type_name


class PictureLink:
    """A subscription that takes the type and reliability of whoever publishes."""

    def __init__(self, node: Node, topic: str, settings: CameraSettings, callback: Callable[[Any], None]) -> None:
        self._node, self._settings, self._callback = node, settings, callback
        self.topic = node.resolve_topic_name(topic)
        self._chosen: tuple[str, type, bool] | None = None
        self._subscription: Any = None

    def refresh(self) -> None:
        kinds = {"raw": [Image], "compressed": [CompressedImage], "auto": [Image, CompressedImage]}
        offers = [
            (topic, kind, all(writer.qos_profile.reliability == ReliabilityPolicy.RELIABLE for writer in writers))
            for topic in (self.topic, f"{self.topic}/compressed", f"{self.topic}/compressedDepth")
            for kind in kinds[self._settings.transport]
            if (
                writers := [
                    w for w in self._node.get_publishers_info_by_topic(topic) if w.topic_type == type_name(kind)
                ]
            )
        ]
        topic, kind, reliable = offers[0] if offers else self._chosen or (self.topic, None, False)
        if self._settings.reliability != "auto":
            reliable = self._settings.reliability == "reliable"
        if kind is None or self._chosen == (topic, kind, reliable):
            return
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
        policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        # The callback only swaps a reference, so a short queue delays nothing and outlasts a busy moment.
        qos = QoSProfile(depth=3, reliability=policy)
        self._chosen = topic, kind, reliable
        self._subscription = self._node.create_subscription(kind, topic, self._callback, qos)
