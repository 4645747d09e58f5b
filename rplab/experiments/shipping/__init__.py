"""Building the model that ships in the package. `make model` runs it."""
