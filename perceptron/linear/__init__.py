"""Linear models: their weights, losses and penalties, and the learners of rows."""
