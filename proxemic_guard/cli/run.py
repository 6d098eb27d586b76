import os
import signal
import subprocess
import sys
from argparse import ArgumentParser, Namespace

from proxemic_guard.errors import UserError


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [--ros-args [-r image:=/camera/image_raw] [-p name:=value] [--params-file FILE] ...]"


def run(arguments: Namespace) -> int:
    from proxemic_guard.params import ARBITER, GUARD
    from proxemic_guard.ros.main import spin

    if arguments.command != "run":
        spin(GUARD if arguments.command == "guard" else ARBITER, arguments.ros_args)
    if any(word.startswith(("__node:=", "__name:=")) for word in arguments.ros_args):
        raise UserError("a new name would apply to both nodes; start `guard` and `arbiter` one by one")
    command = [sys.executable, "-m", "proxemic_guard"]
    nodes = [subprocess.Popen([*command, name, *arguments.ros_args]) for name in ("arbiter", "guard")]

    def pass_on(*_: object) -> None:
        for node in nodes:
            node.terminate()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, pass_on)
    # When either ends, so does the other: the arbiter with a last zero.
    _, status = os.wait()
    pass_on()
    for node in nodes:
        node.wait()
    return abs(os.waitstatus_to_exitcode(status))
