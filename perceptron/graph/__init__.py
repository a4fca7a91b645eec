"""The graph of a run: its jobs, what each needs, and the Makefile that says so. It needs only the standard library."""
