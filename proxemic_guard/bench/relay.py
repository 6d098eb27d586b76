"""The least that a Python node can do with a command: the arbiter's baseline."""

import contextlib
import sys

import rclpy
from geometry_msgs.msg import Twist
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node

if __name__ == "__main__":
    rclpy.init(args=sys.argv)
    node = Node("relay")
    node.create_subscription(Twist, "cmd_vel_in", node.create_publisher(Twist, "cmd_vel_out", 1).publish, 1)
    with contextlib.suppress(ExternalShutdownException, KeyboardInterrupt):
        rclpy.spin(node)
