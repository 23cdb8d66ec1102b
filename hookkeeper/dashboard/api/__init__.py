"""The JSON API. Each module's `blueprint` is served under /api/v1."""
