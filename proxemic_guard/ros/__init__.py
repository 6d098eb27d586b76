"""The guard and arbiter nodes, and conversion between messages and core values."""
