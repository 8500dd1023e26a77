"""What a learner maximises, and the risk budgets that it is held to."""
