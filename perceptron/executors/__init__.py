"""The ways to run the graph's jobs: by make, or on threads."""
