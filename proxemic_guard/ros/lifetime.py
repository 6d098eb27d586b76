"""A process joins DDS once, and leaves as it ends.

Fast DDS can spin for ever, holding the GIL, if a process's last node is destroyed just as another process comes or
goes. So one node lives as long as the process does, and the kernel bounds its end.
"""

import atexit
import os
import signal
import time
from collections.abc import Sequence
from typing import Any, Literal

from proxemic_guard.errors import UserError
from proxemic_guard.params import dds_environment

_LEAVING_S = 8


def join(name: str, arguments: Sequence[str], role: Literal["sender", "receiver", None], **options: Any) -> Any:
    """The process's first node. The role is toward pictures; `domain_id` asks for a context of its own."""
    os.environ.update(dds_environment(role == "receiver") if role else {})
    import rclpy
    from rclpy.node import Node
    from rclpy.signals import SignalHandlerOptions

    domain = options.pop("domain_id", None)
    context = None if domain is None else rclpy.Context()
    try:
        # rclpy's own signal handlers would end the context before the last zero.
        rclpy.init(
            args=list(arguments), context=context, domain_id=domain, signal_handler_options=SignalHandlerOptions.NO
        )
    except RuntimeError as error:
        raise UserError(f"bad ROS arguments: {error}") from None
    node = Node(name, context=context, start_parameter_services=False, **options)
    atexit.register(leave, node)
    return node


def leave(*nodes: Any) -> None:
    """Only as the process ends: SIGALRM kills one that is still there some seconds later."""
    signal.alarm(_LEAVING_S)
    time.sleep(0.1)  # Lets DDS deliver.
    for node in nodes:
        node.destroy_node()
    nodes[0].context.try_shutdown()
