"""Where a run's jobs find their inputs and leave their outputs."""
