"""The driver of `make`: from the user's variables to the model in OUTPUT."""
