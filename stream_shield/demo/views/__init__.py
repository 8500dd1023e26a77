"""What the demo counts and prints."""
