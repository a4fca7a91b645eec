"""What the linear learners share: weights, losses, remembering and mixing."""
