"""Explain a failure: shrink it, find the mistake behind it, and save it."""
