"""The templates and lexicons that make features of tokens."""
