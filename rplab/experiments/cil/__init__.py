"""The RPL study: how well detectors learn a new attack without forgetting the old ones."""
