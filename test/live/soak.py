"""Both nodes and the VLM at 30 Hz, for some minutes: python test/live/soak.py 20"""

import itertools
import sys
import time

from diagnostic_msgs.msg import DiagnosticArray

from proxemic_guard.bench.rig import CAMERA, Rig, scene
from proxemic_guard.ros.messages import pairs_of

with Rig() as rig:
    nodes = {name: rig.start("proxemic_guard", name, settings=CAMERA) for name in ("guard", "arbiter")}
    answers, states = (rig.hear(DiagnosticArray, f"proxemic_{name}") for name in ("guard/vlm/answer", "arbiter/state"))
    scenes, rig.speed = (
        itertools.cycle([scene(name) for name in ("people-0", "people-1", "stop", "people-20", "people-5")]),
        0.5,
    )
    rig.show(next(scenes))
    rig.until(lambda: answers, "the VLM", 600)
    (nodes["vlm"],) = nodes["guard"].children()
    states.clear()
    reasons = set()
    for minute in range(1, int(sys.argv[1]) + 1):
        for _ in range(10):
            rig.show(next(scenes))
            time.sleep(6)
            while states:
                reasons.add(pairs_of(states.popleft()[1])["reason"])
        memory = ", ".join(f"{name} {process.memory_info().rss / 1e6:.0f} MB" for name, process in nodes.items())
        print(
            f"minute {minute}: {memory}; {rig.sent} pictures, {len(answers)} VLM answers; {sorted(reasons)}", flush=True
        )
    faults = [reason for reason in reasons if not reason.startswith(("clear", "releasing", "person_", "gesture_"))]
sys.exit(f"falsely blind: {faults}" if faults else 0)
