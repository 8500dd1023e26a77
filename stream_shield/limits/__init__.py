"""The limits file: its keys, its resolved form, and how two versions differ."""
