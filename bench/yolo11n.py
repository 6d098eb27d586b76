"""Times YOLO11n as yolo_ros runs it, for `proxemic-guard bench --peer "python bench/yolo11n.py"`.

It needs ultralytics (AGPL-3.0), which is no dependency of proxemic_guard: give it an environment of its own.
The weights are random, which costs the network the same, and leaves nothing for NMS to do.
"""

import json
import os
import sys
import time

os.environ["YOLO_OFFLINE"] = "true"

import cv2
import torch
from ultralytics import YOLO

model, picture, times = YOLO("yolo11n.yaml"), cv2.imread(sys.argv[1]), []
model.predict(picture, verbose=False)
torch.set_num_threads(len(os.sched_getaffinity(0)))  # ultralytics would leave a core idle.
for _ in range(110):
    start = time.perf_counter()
    model.predict(picture, imgsz=640, conf=0.5, verbose=False)
    times.append(1000 * (time.perf_counter() - start))
print(json.dumps(times[10:]))
