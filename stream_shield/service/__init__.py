"""The running shield: the loop, each partition's session, its commits and its restore."""
