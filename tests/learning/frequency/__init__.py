"""The smallest whole learner, as an example: it gives every row the labels' shares of the training data."""
