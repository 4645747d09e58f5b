"""Scenarios, topologies, attacks, run folders and the embedded engine."""
