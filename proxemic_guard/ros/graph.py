"""What the ROS graph says about the arbiter's wiring and the camera's topics."""

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image

from proxemic_guard.core.health import Fault
from proxemic_guard.core.settings import CameraSettings


def type_name(kind: type) -> str:
    return f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}"


def node_name(endpoint: Any) -> str:
    return f"{endpoint.node_namespace.rstrip('/')}/{endpoint.node_name}"


def wiring_fault(node: Node, kind: type, inputs: list[str], output: str) -> Fault | None:
    writers = node.get_publishers_info_by_topic(output)
    if len(writers) > 1:
        names = [node_name(writer) for writer in writers]
        others = ", ".join([name for name in names if name != node.get_fully_qualified_name()] or names[:1])
        return Fault("second_publisher", f"{others} also publishes on {output}; send it to {inputs[0]} instead")
    # A recorder or an echo takes whichever type is there, so one matching peer is enough.
    peers = {topic: node.get_publishers_info_by_topic(topic) for topic in inputs}
    readers = node.get_subscriptions_info_by_topic(output)
    peers[output] = [] if any(reader.topic_type == type_name(kind) for reader in readers) else readers
    for topic, endpoints in peers.items():
        for peer in endpoints:
            if peer.topic_type != type_name(kind):
                clash = f"{node_name(peer)} uses {peer.topic_type} on {topic}, and the arbiter {type_name(kind)}"
                return Fault("type_mismatch", f"{clash}; change it, or the arbiter's parameter `stamped`")
    return None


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
