"""Keeps a mobile robot from crowding people."""

__version__ = "0.1.0"
