from argparse import ArgumentParser

from proxemic_guard.cli import options, replay
from proxemic_guard.files import shipped


def add_arguments(parser: ArgumentParser) -> None:
    options.add_out(parser, options.unused("out/demo"))
    options.add_realtime(parser)
    options.add_settings(parser)
    parser.set_defaults(
        sources=[shipped("bags/demo")], params_file=shipped("bags/demo.yaml"), topic=None, depth=None, fps=0, speed=0.8
    )


run = replay.run
