"""One module per sender. Each is imported only when a source uses it."""
