"""Reads a manifest: CSV as spreadsheets save it, or JSON Lines."""

import csv
import io
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from proxemic_guard.core.settings import GuardSettings, build, explain
from proxemic_guard.errors import UserError
from proxemic_guard.replay import paths
from proxemic_guard.scoring.labels import Label, Unit, tidy

_LARGEST_BYTES = 200_000_000
_NAMES = {
    **dict.fromkeys(("image", "source", "file", "filename", "path", "bag", "clip"), "image"),
    **dict.fromkeys(("time_s", "start", "start_s"), "time"),
    "end_s": "end",
    "distance": "distance_m",
    "danger_level": "level",
    "camera_height_m": "camera_height",
    "verdict": "hazard",
}
_EMPTY = ("", "-", "n/a", "na", "null", "nan", "#n/a")
_MAY_REACH_THOUSANDS = ("x0", "y0", "x1", "y1", "fx")


def _name(column: str) -> str:
    return _NAMES.get(tidy(column), tidy(column))


def _csv_rows(text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """The header is the first row with an `image` column and another, under whichever separator gives it one."""
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        header = next((names for row in reader if "image" in (names := list(map(_name, row))) and len(row) > 1), None)
        if header is None:
            continue
        if twice := next((name for name in header if name and header.count(name) > 1), None):
            raise UserError(f"two columns mean {twice}")
        for row in reader:
            cells = [cell.strip() for cell in row]
            if not any(cells) or cells[0].startswith("#") or list(map(_name, cells)) == header:
                continue
            if any(cells[len(header) :]):
                raise UserError(
                    f"line {reader.line_num} has more cells than the header; quote any that hold `{separator}`"
                )
            named = {
                name: cell for name, cell in zip(header, cells, strict=False) if name and cell.lower() not in _EMPTY
            }
            for name in _MAY_REACH_THOUSANDS:
                if re.fullmatch(r"[1-9]\.\d{3}" if separator == ";" else r"[1-9],\d{3}", named.get(name, "")):
                    raise UserError(
                        f"line {reader.line_num}: {name} {named[name]} may be thousands or decimals; write it plainly"
                    )
            yield reader.line_num, named
        return
    raise UserError("no header row has a column `image` beside the labels")


def _json_rows(text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(text.split("\n"), 1):
        try:
            row = {
                _name(key): value for key, value in json.loads(line.strip() or "{}").items() if value not in (None, "")
            }
        except (ValueError, AttributeError):
            raise UserError(f"line {number} is not one JSON object") from None
        if isinstance(box := row.pop("box", None), list):
            row |= dict(zip(("x0", "y0", "x1", "y1"), box, strict=False))
        if row:
            yield number, row


def read_text(path: Path) -> str:
    if path.stat().st_size > _LARGEST_BYTES:
        raise UserError(f"{path} is over 200 MB; split it")
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from None


def read_manifest(path: Path) -> list[Unit]:
    text, stills, recordings = read_text(path), [], defaultdict[tuple[Path, str | None], list[Label]](list)

    def located(name: Any) -> Path:
        return path.parent / str(name).replace("\\", "/")

    try:
        for number, row in _json_rows(text) if path.suffix.lower() in (".jsonl", ".ndjson") else _csv_rows(text):
            try:
                if "image" not in row:
                    raise UserError("no image is named")
                source = located(row.pop("image"))
                still = paths.is_picture(source)
                if still:
                    row = {name: value for name, value in row.items() if name not in ("time", "end")}
                    row |= {"depth": str(located(row["depth"]))} if "depth" in row else {}
                elif "time" not in row:
                    raise UserError(f"{source.name} is no picture, so it needs a `time`")
                label = Label.model_validate({name: str(v) if name == "video" else v for name, v in row.items()})
                build(GuardSettings, label.settings)
            except (UserError, ValidationError) as error:
                raise UserError(
                    f"line {number}: {explain(error) if isinstance(error, ValidationError) else error}"
                ) from None
            stills.append(Unit(source, (label,))) if still else recordings[source, label.topic].append(label)
    except (UserError, csv.Error) as error:
        raise UserError(f"{path}: {error}") from None
    timed = [Unit(key[0], tuple(sorted(labels, key=lambda one: one.time or 0))) for key, labels in recordings.items()]
    return stills + timed
