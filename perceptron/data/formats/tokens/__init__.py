"""The formats of sentences whose tokens have columns, from which templates make features."""
