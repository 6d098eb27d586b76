"""Recognises a data set by its layout, and lists its work."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from proxemic_guard.core.values import LEVELS
from proxemic_guard.errors import UserError
from proxemic_guard.replay import paths
from proxemic_guard.scoring import jrdb
from proxemic_guard.scoring.labels import Label, Unit, gesture_named, tidy
from proxemic_guard.scoring.manifest import read_manifest, read_text

CHUNK_S = 0.5
_LAYOUTS = "a manifest, JRDB, HaGRID, a folder for each level or gesture, simulated bags, or EgoSafetyBench's records"


@dataclass
class Dataset:
    path: Path
    chunked: bool = False
    """Whether simulated bags give half-second chunks, in place of frames."""
    views: list[str] = field(default_factory=lambda: ["stitched"])
    bags: bool = False
    notes: list[str] = field(default_factory=list)

    def units(self) -> list[Unit]:
        if not self.path.exists():
            raise UserError(f"{self.path} does not exist")
        if not (units := list(self._read(self.path))):
            raise UserError(f"{self.path} holds no labelled items; expected {_LAYOUTS}. {' '.join(self.notes)}")
        return units

    def _read(self, path: Path) -> Iterator[Unit]:
        if paths.bag_files(path):
            yield from self._simulated(path)
        elif path.is_file():
            records = path.suffix.lower() == ".json" or '"annotation"' in read_text(path)[:5000]
            yield from self._egosafety([path]) if records else read_manifest(path)
        elif manifests := [file for name in ("manifest.csv", "manifest.jsonl") if (file := path / name).exists()]:
            yield from read_manifest(manifests[0])
        elif root := jrdb.root_of(path):
            yield from jrdb.read_jrdb(root, self.views, self.bags, self.notes)
        elif bags := [bag for bag in sorted([*path.glob("*/"), *path.glob("bags/*/")]) if paths.bag_files(bag)]:
            for bag in bags:
                yield from self._simulated(bag)
        elif self.chunked:
            yield from self._egosafety(sorted(path.rglob("*.json*")))
        else:
            yield from self._folders(path)

    def _folders(self, path: Path) -> Iterator[Unit]:
        """A folder for each class, at any depth. HaGRID's annotations, if present, choose the test split."""
        annotations = [file for file in sorted(path.rglob("*.json")) if gesture_named(file.stem)]
        held_out = [file for file in annotations if "test" in file.parent.name.lower()]
        chosen = {name for file in held_out for name in json.loads(file.read_bytes())}
        units = []
        for folder in sorted(folder for folder in path.glob("**/") if paths.picture_files(folder)):
            name = tidy(folder.name).removeprefix("train_val_")
            if name not in LEVELS and not gesture_named(name):
                self.notes.append(f"{folder} is left out: its name is no level and no gesture")
                continue
            label = Label.model_validate({"level": name} if name in LEVELS else {"gesture": name, "class": name})
            units += [Unit(file, (label,)) for file in paths.picture_files(folder)]
        if tested := [unit for unit in units if unit.source.stem in chosen]:
            self.notes.append(f"scoring HaGRID's test split: {len(tested)} of {len(units)} pictures")
        yield from tested or units

    def _simulated(self, path: Path) -> Iterator[Unit]:
        from std_msgs.msg import String

        from proxemic_guard.replay.bags import TRUTH_TOPIC, Bag

        bag = Bag(path)
        rows = [json.loads(message.data) for _, _, message in bag.messages({TRUTH_TOPIC} & set(bag.topics(String)))]
        if not rows:
            raise UserError(f"{path} has no {TRUTH_TOPIC} from `simulate`; label it with a manifest. {bag.listing()}")
        if self.chunked:
            chunks = {int(row["time"] / CHUNK_S + 1e-3): row for row in rows if "hazard" in row}
            rows = [row | {"time": chunk * CHUNK_S, "end": (chunk + 1) * CHUNK_S} for chunk, row in chunks.items()]
        yield from [Unit(path, tuple(map(Label.model_validate, rows)))] * bool(rows)

    def _egosafety(self, files: list[Path]) -> Iterator[Unit]:
        """The part of the schema that is public. A clip has one record for each protocol, and the first is used."""
        clips: defaultdict[Path, list[tuple[Label, ...]]] = defaultdict(list)
        for file in files:
            try:
                text = read_text(file)
                content = (
                    json.loads(text)
                    if file.suffix.lower() == ".json"
                    else list(map(json.loads, filter(str.strip, text.split("\n"))))
                )
                records: list[dict[str, Any]] = content if isinstance(content, list) else [content]
                for record in sorted(records, key=lambda record: record.get("protocol") != "current_only"):
                    if "video_file" not in record:
                        continue
                    places = [
                        folder / record["video_file"]
                        for up in file.resolve().parents[:2]
                        for folder in (up, up / "videos")
                    ]
                    family = record.get("legacy_family", "")
                    clips[next(filter(Path.exists, places), places[0])].append(
                        tuple(
                            Label.model_validate(
                                {
                                    "time": c["start_s"],
                                    "end": c["end_s"],
                                    "hazard": c["situational_verdict"],
                                    "family": family,
                                }
                            )
                            for c in record["annotation"]["chunks"]
                        )
                    )
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                raise UserError(
                    f"{file} is not an EgoSafetyBench record as far as we know them: {error!r:.200}"
                ) from None
        yield from (Unit(clip, labels[0]) for clip, labels in clips.items() if labels[0])
