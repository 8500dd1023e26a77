"""The files that users save and get: text, TOML, CSV and Parquet tables, quotes and statements."""
