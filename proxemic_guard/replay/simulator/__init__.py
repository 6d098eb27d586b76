"""Rendered people of known size and position, and a closed loop around the real nodes."""
