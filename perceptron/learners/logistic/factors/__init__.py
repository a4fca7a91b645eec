"""The factorisation machine."""
