"""How many raw 720p pictures reach the guard, for each way that a camera may publish: python test/live/loss.py"""

import itertools
import time

from campaign import Campaign
from diagnostic_msgs.msg import DiagnosticArray

from proxemic_guard.bench.rig import Rig
from proxemic_guard.ros.messages import pairs_of, stamp_of

for reliability, profile in itertools.product(("reliable", "best_effort"), (True, False)):
    with Rig() as rig:
        health = rig.hear(DiagnosticArray, "/diagnostics")
        Campaign(rig, camera=("720p", reliability), profile=profile)
        time.sleep(8)
        health.clear()
        time.sleep(21)
        first, *_, last = (report for _, report in health if "received" in pairs_of(report))
        received = int(pairs_of(last)["received"]) - int(pairs_of(first)["received"])
        print(f"{reliability}, profile {profile}: {received} of {30 * (stamp_of(last) - stamp_of(first)):.0f}")
