"""Reads YAML files, and ROS parameter files among them.

The launch files use this under ROS's own Python, so it imports nothing that ROS does not bring.
"""

from collections.abc import Hashable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import yaml

from proxemic_guard.core.values import UserError

GUARD, ARBITER = "proxemic_guard", "proxemic_arbiter"
_LARGEST_BYTES = 1_000_000


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        """YAML would let the last of two equal keys win, silently."""
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_yaml(path: str | Path) -> dict[str, Any]:
    path = Path(path).expanduser()
    if path.stat().st_size > _LARGEST_BYTES:
        raise UserError(f"{path} is over 1 MB, which is too large for a configuration")
    try:
        with path.open("rb") as file:
            content = yaml.load(file, _Loader)
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(content, dict):
        raise UserError(f"{path} should hold lines of the form `name: value`")
    return content


def _leaves(tree: dict[str, Any], path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _leaves(value, (*path, str(key)))
        elif value is not None:
            yield (*path, str(key)), value


def read_params(path: str | Path, node: str, namespace: str = "") -> dict[str, Any]:
    """One node's settings by dotted name.

    ROS ignores a section whose name misses the node's namespace, and the robot then runs on defaults.
    Here a bare node name applies in every namespace, and a section that applies nowhere is refused.
    """
    full = "/".join(["", *filter(None, namespace.split("/")), node])
    found, used = {}, False
    for keys, value in _leaves(read_yaml(path)):
        if "ros__parameters" not in keys[:-1]:
            raise UserError(f"{path}: {'.'.join(keys)} should be under `{GUARD}:` or `{ARBITER}:`, then `ros__parameters:`")
        split = keys.index("ros__parameters")
        pattern = "/" + "/".join(key.strip("/") for key in keys[:split])
        last = pattern.rpartition("/")[2]
        if "proxemic" in last.lower() and last not in (GUARD, ARBITER):
            raise UserError(f"{path}: there is no node {last}; they are {GUARD} and {ARBITER}")
        applies = {
            name: pattern in (f"/{name}", f"/**/{name}") or fnmatchcase(full.removesuffix(node) + name, pattern)
            for name in (GUARD, ARBITER)
        }
        used |= any(applies.values())
        if applies[node]:
            found[".".join(keys[split + 1 :])] = value
    if not used:
        raise UserError(f"{path} has no settings for {full}")
    return found
