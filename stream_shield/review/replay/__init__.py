"""Runs the journal through the engine again: to list it, to verify it, or under other limits."""
