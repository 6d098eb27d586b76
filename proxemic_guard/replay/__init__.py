"""Recordings, data sets and the simulator as message streams, and the runner they feed."""
