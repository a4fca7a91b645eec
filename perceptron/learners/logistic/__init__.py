"""`TYPE=logistic` and `regression`: linear models of rows, by mixing."""
