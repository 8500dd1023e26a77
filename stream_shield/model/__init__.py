"""The messages, and the exact numbers that they are judged in."""
