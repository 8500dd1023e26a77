"""Whose the stored state is, and reading it back whole."""
