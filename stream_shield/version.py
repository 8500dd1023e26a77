"""This release's number. Each journal page records it."""

__version__ = "0.3.0"
