"""Captures and Wireshark exports, decoded into frames. Start at `sources.open_frames`."""
