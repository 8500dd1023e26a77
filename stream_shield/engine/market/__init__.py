"""Recent quotes, and the join of each proposal to the quote that it cites."""
