"""The EL-GNN study: one graph network learns CIC-IDS-2017 and then UNSW-NB15."""
