"""Running the graph in processes that live for the whole run, and keep every job's output in memory."""
