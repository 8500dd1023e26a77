"""What the pages of `report` and `evaluate` share: a layout, a style, and the plotting library."""
