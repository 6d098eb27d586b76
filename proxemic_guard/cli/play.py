from argparse import ArgumentParser, Namespace
from pathlib import Path

from proxemic_guard.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", type=Path, help="a bag, a video or a folder of pictures")
    options.add_source(parser)
    options.add_speed(parser)
    parser.epilog = (
        "It publishes image, camera_info, depth, odom and cmd_vel_in under /replay, unless --ros-args remaps them."
    )


def run(arguments: Namespace) -> None:
    from proxemic_guard.replay.player import play
    from proxemic_guard.replay.sources import open_recording
    from proxemic_guard.ros import lifetime

    recording = open_recording(arguments.source, options.choices(arguments))
    node = lifetime.join("proxemic_player", arguments.ros_args, "sender", namespace="replay")
    play(node, recording, arguments.speed)
    for note in recording.notes:
        node.get_logger().warning(note)
