"""Runs one node as a process."""

import contextlib
import faulthandler
import gc
import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from proxemic_guard.errors import UserError, one_line_errors
from proxemic_guard.params import ARBITER, GUARD, dds_environment, read_params


def split_params_files(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """The files are read here: ROS refuses `1` in a list of floats, and ignores a misnamed section."""
    files, rest, remaining = [], [], iter(arguments)
    for argument in remaining:
        files.append(next(remaining, "")) if argument == "--params-file" else rest.append(argument)
    return files, rest


@contextlib.contextmanager
def ros_context(arguments: Sequence[str], role: Literal["sender", "receiver", None]) -> Iterator[None]:
    """The role is toward pictures. rclpy's own signal handlers would end the context before the last zero."""
    os.environ.update(dds_environment(role == "receiver") if role else {})
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    try:
        rclpy.init(args=list(arguments), signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise UserError(f"bad ROS arguments: {error}") from None
    try:
        yield
    finally:
        rclpy.try_shutdown()


def spin(name: str, arguments: Sequence[str]) -> None:
    faulthandler.enable()  # A crash inside DDS or OpenVINO would otherwise leave nothing in the log.
    files, arguments = split_params_files(arguments)
    signals: list[int] = []
    with ros_context(arguments, "receiver" if name == GUARD else None):
        from rclpy.executors import SingleThreadedExecutor
        from rclpy.node import Node

        # Remapping decides the node's name and namespace, and so which sections are its own.
        probe = Node(name, start_parameter_services=False, enable_rosout=False)
        values: dict[str, Any] = {}
        for path in files:
            values |= read_params(path, name, probe.get_fully_qualified_name())
        probe.destroy_node()
        if name == GUARD:
            from proxemic_guard.ros.guard_node import GuardNode

            node: Any = GuardNode(values)
        else:
            from proxemic_guard.ros.arbiter_node import ArbiterNode

            node = ArbiterNode(values)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda received, _: signals.append(received))
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        try:
            node.connect()
            # A full collection over the imported libraries would pause the node for tens of milliseconds.
            gc.freeze()
            while not signals:
                executor.spin_once()
        finally:
            node.close()
            time.sleep(0.1)  # Lets DDS deliver.
            node.destroy_node()
    # Tearing the interpreter down under a thread that is inside OpenVINO aborts the process.
    sys.stderr.flush()
    os._exit(0)


def guard() -> None:
    with one_line_errors():
        spin(GUARD, sys.argv)


def arbiter() -> None:
    with one_line_errors():
        spin(ARBITER, sys.argv)
