"""From price histories to shortfall rates and exposure caps."""
