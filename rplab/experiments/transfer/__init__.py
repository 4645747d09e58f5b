"""The transfer study: TTL-IDS and its baselines, from one domain to another with few labels."""
