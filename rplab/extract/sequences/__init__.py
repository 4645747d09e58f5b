"""Histories: a flow with its host's earlier flows, a window with its node's earlier frames."""
