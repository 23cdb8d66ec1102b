"""Admission, records, handlers, effects and forwarding."""
