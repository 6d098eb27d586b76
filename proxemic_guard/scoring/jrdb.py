"""JRDB as downloaded, with distances from its 3D labels."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from proxemic_guard.core.ranging import HALF_TRUNK_M
from proxemic_guard.errors import UserError
from proxemic_guard.scoring.labels import Label, Unit

_HEIGHTS_M = {"stitched": 0.9, "single": 0.98}


def root_of(path: Path) -> Path | None:
    roots = (path, path / "train_dataset_with_activity", path / "train_dataset")
    return next(
        (
            root
            for root in roots
            if (root / "labels").is_dir() and any((root / d).is_dir() for d in ("images", "rosbags"))
        ),
        None,
    )


def _labels(path: Path) -> dict[str, list[dict[str, Any]]]:
    """By frame number. The key is used because a label's own `file_id` is off by two."""
    try:
        return {Path(key).stem: people for key, people in json.loads(path.read_bytes())["labels"].items()}
    except (ValueError, KeyError) as error:
        raise UserError(f"{path} is not a JRDB label file ({error})") from None


def camera(root: Path, view: str) -> tuple[dict[str, Any], tuple[float, float]]:
    """Settings, and the camera's place in the labels' frame. cameras.yaml numbers the sensors differently."""
    if view == "stitched":
        return {"camera.height_m": _HEIGHTS_M[view]}, (0.0, 0.0)
    sensor = yaml.safe_load((root / "calibration/lidars.yaml").read_bytes())[f"sensor_{view}"]
    (fx, _, cx), (_, fy, cy), _ = sensor["distorted_img_K"]
    lens = {"fx": fx, "fy": fy, "cx": cx, "cy": cy, "distortion": sensor["D"], "height_m": _HEIGHTS_M["single"]}
    return {f"camera.{name}": value for name, value in lens.items()}, (sensor["cam2ego"][0][3], sensor["cam2ego"][1][3])


def _truth(
    flat: list[dict[str, Any]], solid: list[dict[str, Any]], origin: tuple[float, float]
) -> dict[str, Any] | None:
    """The nearest person in view. None where someone larger in the picture has no 3D label, and may be nearer."""
    ranges = {p["label_id"]: math.dist((p["box"]["cx"], p["box"]["cy"]), origin) for p in solid}
    seen = [
        p
        for p in flat
        if str(p.get("attributes", {}).get("occlusion")).lower() != "fully_occluded" and min(p["box"][2:]) > 0
    ]
    if not seen:
        return {"level": "minimum"}
    nearest = min(seen, key=lambda person: ranges.get(person["label_id"], math.inf))
    x, y, width, height = nearest["box"]
    if any(person["label_id"] not in ranges and person["box"][3] >= height for person in seen):
        return None
    distance = round(max(ranges[nearest["label_id"]] - HALF_TRUNK_M, 0.01), 3)
    return {"distance_m": distance, "x0": x, "y0": y, "x1": x + width, "y1": y + height}


def _stamps(root: Path, sequence: str, view: str) -> dict[str, float]:
    frames = json.loads((root / "timestamps" / sequence / "frames_img.json").read_bytes())["data"]
    cameras = (camera for frame in frames for camera in frame["cameras"])
    chosen = (c for c in cameras if ("stitched" if "stitched" in c["name"] else c["name"][-1]) == view)
    return {Path(camera["url"]).stem: float(camera["timestamp"]) for camera in chosen}


def read_jrdb(root: Path, views: list[str], bags: bool, notes: list[str]) -> Iterator[Unit]:
    sequences, unranged = sorted((root / "labels/labels_3d").glob("*.json")), 0
    if not sequences:
        raise UserError(f"{root} looks like JRDB, but has no labels/labels_3d/*.json, from which the levels come")
    for solid_file in sequences:
        sequence, solid = solid_file.stem, _labels(solid_file)
        for view in views:
            name = f"_stitched/{sequence}.json" if view == "stitched" else f"/{sequence}_image{view}.json"
            files = [root / f"labels/{folder}{name}" for folder in ("labels_2d", "labels_2d_activity_social")]
            if not (flat_file := next(filter(Path.exists, files), None)):
                notes.append(f"{sequence} is left out: there is no {files[0].relative_to(root)}")
                continue
            settings, origin = camera(root, view)
            truths = {
                frame: _truth(people, solid.get(frame, []), origin)
                for frame, people in sorted(_labels(flat_file).items())
            }
            known: dict[str, dict[str, Any]] = {
                frame: truth | {"video": sequence, "camera": view} for frame, truth in truths.items() if truth
            }
            unranged += len(truths) - len(known)
            folder = root / "images" / f"image_{view}" / sequence
            if bags or not folder.is_dir():
                stamps = _stamps(root, sequence, view)
                topic = f"ros_indigosdk_node/{'stitched_image0' if view == 'stitched' else f'image{view}'}/compressed"
                labels = tuple(Label(time=stamps[f], topic=topic, **truth) for f, truth in known.items() if f in stamps)
                yield from [Unit(root / "rosbags" / f"{sequence}.bag", labels, settings)] * bool(labels)
            else:
                yield from (
                    Unit(folder / f"{frame}.jpg", (Label(**truth),), settings) for frame, truth in known.items()
                )
    if unranged:
        notes.append(f"{unranged} frames are left out: their largest person has no 3D label")
