"""Where the shipped files and the model cache are."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path


def shipped(name: str) -> Path:
    """A file of config/ or bags/: in the checkout, or under share/ of the prefix we are installed in."""
    parents = Path(__file__).resolve().parents
    roots = (parents[1], *(parent / "share/proxemic_guard" for parent in parents))
    return next(root for root in roots if (root / "package.xml").exists()) / name


def located(name: str | Path) -> Path:
    """A path from a setting, which may begin with ~ or with package://proxemic_guard/."""
    inside = str(name).removeprefix("package://proxemic_guard/")
    return Path(name).expanduser() if inside == str(name) else shipped(inside)


def model_cache() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "proxemic_guard"
    return Path(os.environ.get("PROXEMIC_GUARD_MODELS") or default)


@contextlib.contextmanager
def whole_or_nothing(folder: Path) -> Iterator[Path]:
    """A scratch folder whose files move into `folder` on success, so that a kill leaves no half file."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        yield Path(scratch)
        for path in sorted(Path(scratch).iterdir()):
            path.replace(folder / path.name)
