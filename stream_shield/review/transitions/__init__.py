"""Turns the record into the (state, action, reward, next state) rows that offline learners read."""
