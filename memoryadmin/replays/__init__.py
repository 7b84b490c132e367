"""Replays of recorded model calls, and second opinions, from a model that the project sets."""
