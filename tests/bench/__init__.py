"""Measurements of Picket beside stock Sentinel, on real servers."""
