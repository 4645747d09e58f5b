"""Campaigns: many runs from one file. Start at `runner.run_campaign`."""
