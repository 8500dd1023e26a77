"""Each order, all of an account's, and those that are working in a book."""
