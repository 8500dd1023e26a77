"""What happened in a window, read from what the shield committed. Nothing here runs the engine."""
