"""TTL-IDS (Wang et al., 2025) and its baselines: detectors that move to a new domain."""
