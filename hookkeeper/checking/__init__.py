"""Tries an installation out, for `hookkeeper check` and `hookkeeper send`."""
