"""The fast VLM path against the default processor and `generate`, on the same stills.

python bench/vlm_accuracy.py MANIFEST COUNT
"""

import sys
from pathlib import Path

from proxemic_guard import stored
from proxemic_guard.bench.measures import read_rgb
from proxemic_guard.core.prompts import read_reply
from proxemic_guard.core.settings import GuardSettings
from proxemic_guard.models.vlm import Backend
from proxemic_guard.scoring.datasets import Dataset

settings = GuardSettings()
backend, rows = Backend(settings.vlm, stored.load_prompts(settings)), []
for unit in Dataset(Path(sys.argv[1])).units()[: int(sys.argv[2])]:
    rgb, truth = read_rgb(unit.source), unit.labels[0].answer("level", settings)
    published = read_reply(backend.as_published(rgb))
    rows.append(
        (backend.ask([rgb], 0, "").danger_level == truth, published["danger_level"] == truth, published["parsed"])
    )
print("of {}: ours right {}, default right {}, default parsed {}".format(len(rows), *map(sum, zip(*rows, strict=True))))
