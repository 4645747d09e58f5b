"""What an attack did to the network. Start at `report.report_run`."""
