"""From the user's files to shards and their schema."""
