"""Builds a context, with no clock, database or model. Start at `build.py`, then read `policy.py`."""
