"""The files that users save and get: text, TOML, CSV tables, quotes and statements."""
