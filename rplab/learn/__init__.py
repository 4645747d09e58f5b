"""Detectors, and strategies for learning new attacks without forgetting old ones."""
