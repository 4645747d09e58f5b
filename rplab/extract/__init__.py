"""Captures to frames to labelled windows, and flow files to flows."""
