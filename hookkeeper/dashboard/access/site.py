"""What the request and the configuration say about where we are."""

from flask import request

from hookkeeper.processing import deliveries
from hookkeeper.processing.deliveries import Delivery
from hookkeeper.settings import current_settings


def base_url() -> str:
    return current_settings().dashboard_base_url or request.host_url.rstrip("/")


def is_https() -> bool:
    return base_url().lower().startswith("https:")


def for_programs() -> bool:
    """These paths take a token and never a cookie, so they need no CSRF token."""
    return request.path.startswith("/api/") or request.path == "/metrics"


def client_address() -> str:
    forwarded = {"x-forwarded-for": request.headers.get("X-Forwarded-For", "")}
    seen = Delivery(request.method, request.scheme, "", forwarded, request.remote_addr or "")
    return deliveries.client_address(current_settings(), seen)
