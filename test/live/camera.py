"""A camera in a process of its own. A file tells it how to misbehave: a mode, and an offset for its /clock."""

import itertools
import sys
import time
from pathlib import Path

import rclpy
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image

from proxemic_guard.bench.rig import noisy, scene
from proxemic_guard.ros.messages import header

orders, size, reliability = Path(sys.argv[1]), sys.argv[2], sys.argv[3]
room = scene("people-0", size)
modes = {"good": noisy(room), "late": noisy(room), "corrupt": noisy(room), "frozen": noisy(room)[:1] * 2}
modes |= {"black": noisy(room * 0), "covered": noisy(room * 0 + 40)}
for image in modes["corrupt"]:
    image.step //= 2
rclpy.init(args=sys.argv)
node = Node("camera")
images = node.create_publisher(Image, "image", 10 if reliability == "reliable" else qos_profile_sensor_data)
clock = node.create_publisher(Clock, "/clock", 10)
for count in itertools.count():
    time.sleep(1 / 30 - time.monotonic() % (1 / 30))
    mode, offset = orders.read_text().split()
    now, image = time.time() + float(offset), modes[mode][count % 2]
    if float(offset):
        clock.publish(Clock(clock=header(now).stamp))
    image.header = header(now - 2 * (mode == "late"), "camera")
    images.publish(image)
