"""Replays recordings into a folder of results."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sensor_msgs.msg import Image
from tqdm import tqdm

from proxemic_guard.replay.bags import BagWriter
from proxemic_guard.replay.runner import Runner
from proxemic_guard.replay.sources import Recording
from proxemic_guard.ros import pictures
from proxemic_guard.scoring.report import Report, reserve, table
from proxemic_guard.scoring.timeline import Timeline


def replay(runner: Runner, recordings: Sequence[Recording], out: Path) -> Report:
    """However it ends, what was done so far is written."""
    timelines: list[Timeline] = []
    finished = False
    reserve(out, "outputs")
    try:
        with BagWriter(out / "outputs") as bag, (out / "verdicts.jsonl").open("w", buffering=1) as lines:

            def keep(topic: str, time: float, message: Any) -> None:
                if isinstance(message, Image):
                    topic, message = f"{topic}/compressed", pictures.to_jpeg(message, 75)
                bag.write(topic, time, message)

            runner.listen(keep)
            for recording in recordings:
                timelines.append(Timeline(recording.name, runner.guard.settings))
                name = Path(recording.name).name
                for record in tqdm(
                    runner.play(recording), name, recording.pictures or None, unit="frame", mininterval=0.5
                ):
                    lines.write(json.dumps(record.row()) + "\n")
                    timelines[-1].add(record)
        finished = True
    finally:
        notes = [note for part in (*(r.notes for r in recordings), *(t.notes() for t in timelines)) for note in part]
        notes += ["the replay was interrupted; this is what had been done"] * (not finished)
        sources = [timeline.metrics() for timeline in timelines]
        summary = table("Summary", ({k: v for k, v in source.items() if k != "frames_by"} for source in sources))
        metrics = {"kind": "replay", "complete": finished, "runs": [runner.setup.describe()], "sources": sources}
        result = Report(
            "Replay", metrics, [summary, *(s for timeline in timelines for s in timeline.sections())], notes
        )
        result.write(out)
    return result
