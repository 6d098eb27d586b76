"""Reads what is left of a bag file that was cut off, and so has no index."""

import bz2
import contextlib
import io
import sqlite3
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import lz4.frame
from mcap.exceptions import McapError
from mcap.reader import NonSeekingReader
from rosbags.typesys.msg import normalize_msgtype

Row = tuple[str, str, int, bytes]
"""Topic, type, nanoseconds and the serialized message."""


def rows(path: Path) -> Iterator[Row]:
    """In the order written, up to the damage."""
    damage = (McapError, sqlite3.DatabaseError, struct.error, EOFError, KeyError, ValueError, RuntimeError, OSError)
    with path.open("rb") as file, contextlib.suppress(*damage):
        if path.suffix == ".db3":
            yield from _sqlite(path)
        elif path.suffix == ".mcap":
            for schema, channel, message in NonSeekingReader(file).iter_messages(log_time_order=False):
                yield channel.topic, schema.name if schema else "", message.log_time, message.data
        elif file.readline(20) == b"#ROSBAG V2.0\n":
            yield from _ros1(file, {})


def _sqlite(path: Path) -> Iterator[Row]:
    with contextlib.closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
        # Otherwise SQLite refuses a file that is shorter than its header says.
        database.execute("PRAGMA writable_schema = ON")
        yield from database.execute(
            "SELECT name, type, timestamp, data FROM messages "
            "CROSS JOIN topics ON topic_id = topics.id ORDER BY messages.id"
        )


def _sized(file: BinaryIO) -> bytes:
    (size,) = struct.unpack("<I", file.read(4))
    if len(data := file.read(size)) < size:
        raise EOFError
    return data


def _fields(data: bytes) -> dict[bytes, bytes]:
    file, fields = io.BytesIO(data), {}
    while file.tell() < len(data):
        name, _, fields[name] = _sized(file).partition(b"=")
    return fields


def _ros1(file: BinaryIO, connections: dict[bytes, tuple[str, str]]) -> Iterator[Row]:
    while file.read(1):
        file.seek(-1, io.SEEK_CUR)
        header = _fields(_sized(file))
        if header.get(b"compression") == b"none":
            file.read(4)  # The chunk's records follow as they are, whether or not it was finished.
            continue
        data = _sized(file)
        if header[b"op"] == b"\x05":
            unpack = bz2.decompress if header[b"compression"] == b"bz2" else lz4.frame.decompress
            yield from _ros1(io.BytesIO(unpack(data)), connections)
        elif header[b"op"] == b"\x07":
            connections[header[b"conn"]] = header[b"topic"].decode(), normalize_msgtype(_fields(data)[b"type"].decode())
        elif header[b"op"] == b"\x02":
            seconds, nanoseconds = struct.unpack("<II", header[b"time"])
            yield *connections[header[b"conn"]], seconds * 10**9 + nanoseconds, data
