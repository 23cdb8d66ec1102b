"""Pages and the JSON API."""

from flask import Flask


def install(app: Flask) -> None:
    """Add the pages and the API to the app."""


def first_admin_link(base_url: str) -> str | None:
    """Return a one-time link that creates the admin, if there are no users."""
    return None
