"""Decides. It has no clock, socket, log or environment, so the same inputs always give the same outputs.

Other code gives `entries` to a `Bookkeeper`, or messages to an `Engine`, and reads `events`, `views` and `records`.
"""
