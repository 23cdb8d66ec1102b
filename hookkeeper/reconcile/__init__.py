"""Compares what a provider has with our events, our records and the application's tables."""
