"""What training gives, and the files that hold it."""
