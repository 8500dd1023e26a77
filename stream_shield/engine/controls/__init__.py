"""The guards. Each module holds one control: its reason codes, its check, and its measure of how much is in use."""
