"""What every learner and model provides, and the operations that work with any of them."""
