"""Tells bags, pictures and videos apart by their names."""

import re
from pathlib import Path

from proxemic_guard.errors import UserError

_PICTURES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
_STORAGE = (".db3", ".mcap", ".db3.zstd", ".mcap.zstd")


def naturally(path: Path) -> list[tuple[int, str]]:
    """Sorts frame2 before frame10, and 1.5 after 1.25."""
    parts = re.split(r"(\d+(?:\.\d+)?)", str(path).lower())
    return [
        (int(part.partition(".")[0]), part.partition(".")[2]) if i % 2 else (0, part) for i, part in enumerate(parts)
    ]


def _children(folder: Path, endings: tuple[str, ...]) -> list[Path]:
    found = (path for path in folder.iterdir() if path.name.lower().endswith(endings) and not path.name.startswith("."))
    return sorted(found, key=naturally)


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in _PICTURES


def picture_files(path: Path) -> list[Path]:
    return _children(path, _PICTURES) if path.is_dir() else [path] * is_picture(path)


def bag_files(path: Path) -> list[Path]:
    if path.name == "metadata.yaml":
        path = path.parent
    if path.is_dir():
        files = _children(path, _STORAGE)
        return [file for file in files if file.suffix != ".zstd" or file.with_suffix("") not in files]
    return [path] * path.name.endswith((".bag", *_STORAGE))


def depth_files(pictures: list[Path], depth: Path | None) -> list[Path | None]:
    """The depth picture of each: the one file named, or the folder's file of the same name."""
    if depth is None:
        return [None] * len(pictures)
    if not depth.exists():
        raise UserError(f"--depth {depth} does not exist")
    if not depth.is_dir():
        if len(pictures) > 1:
            raise UserError(f"--depth {depth} is one file for {len(pictures)} pictures; name a folder")
        return [depth]

    def key(path: Path) -> str:
        return re.sub(r"[-_. ]?(depth|colou?r|rgb)[-_. ]?", "", path.stem.lower())

    files = {key(file): file for file in picture_files(depth)}
    if missing := next((picture for picture in pictures if key(picture) not in files), None):
        raise UserError(
            f"{depth} has no depth for {missing.name}; name it {missing.stem}.png or {missing.stem}_depth.png"
        )
    return [files[key(picture)] for picture in pictures]
