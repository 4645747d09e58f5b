"""Flow datasets (CIC-IDS-2017, UNSW-NB15): readers, one schema, features, splits and graphs."""
