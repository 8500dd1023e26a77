"""The commands that risk and the desk use on a live shield."""
