"""From a joined proposal to its decision and its order."""
