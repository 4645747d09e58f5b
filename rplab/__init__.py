"""A testbed for intrusion detection in RPL networks."""

__version__ = "0.1.0"
