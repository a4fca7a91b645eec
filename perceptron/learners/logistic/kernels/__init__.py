"""The epoch and the mix of a linear model of rows, compiled."""
