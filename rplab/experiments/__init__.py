"""What the commands do: simulations, campaigns, the three studies and their reports."""
