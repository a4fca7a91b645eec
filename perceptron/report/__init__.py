"""What `make status` and `make report` tell of the runs in WORK."""
