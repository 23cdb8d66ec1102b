"""The processes that do the work, and the one that keeps them alive."""
