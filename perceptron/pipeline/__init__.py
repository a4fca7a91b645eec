"""What `make` runs: the driver on the master, and the jobs of the graph in mk/."""
