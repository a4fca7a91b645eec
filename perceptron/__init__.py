"""A Makefile-driven trainer by iterative parameter mixing."""
