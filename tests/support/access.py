"""Ways in. `site` is a Sandbox or an Installation whose database has been migrated."""

import html
import re

import httpx

from hookkeeper.dashboard.access.sessions import cookie_name
from hookkeeper.operations import sign_in, tokens, users
from hookkeeper.store import sql
from hookkeeper.store import users as stored_users

PASSWORD = "correct horse battery"
_CSRF = re.compile(r'name="csrf[-_]token" (?:content|value)="([^"]+)"')


def token(site, role="admin"):
    with site.app.app_context():
        return tokens.create(role, role, "test")[1]


def api(site, role="admin"):
    """Return a client that sends a token. The audit log names it `token:ROLE`."""
    return client(site, headers={"Authorization": f"Bearer {token(site, role)}"})


def add_user(site, role="admin", email=None):
    """Add someone who can sign in at /login with `PASSWORD`, and return their email."""
    with site.app.app_context():
        return users.add(email or f"{role}@example.com", role, "test", PASSWORD).email


def session_cookie(site, role="admin"):
    """Return the name and value of a cookie for ROLE@example.com, which lasts ten years."""
    email = f"{role}@example.com"
    with site.app.app_context():
        user = stored_users.find(email=email) or users.add(email, role, "test")
        return {"name": cookie_name(), "value": sign_in.start_session(user, 3650 * 86400, "test")}


def signed_in(site, role="admin"):
    """Return a client with a session, which sends its CSRF token with every request."""
    browser = client(site)
    browser.cookies.set(**session_cookie(site, role), domain=browser.base_url.host)
    browser.headers["X-CSRFToken"] = csrf_token(browser.get("/setup"))
    return browser


def client(site, **options):
    """Return an httpx client that has not signed in."""
    if hasattr(site, "url"):
        return httpx.Client(base_url=site.url, timeout=30, trust_env=False, **options)

    def app(environ, start_response):
        environ["PATH_INFO"] = environ["PATH_INFO"].encode().decode("latin-1")  # As WSGI has it.
        return site.app(environ, start_response)

    transport = httpx.WSGITransport(app)
    return httpx.Client(base_url="http://hookkeeper.test", transport=transport, **options)


def csrf_token(response):
    return html.unescape(_CSRF.search(response.text)[1])


def submit(browser, path, **fields):
    """Open the page at `path`, and post its form."""
    return browser.post(path, data={"csrf_token": csrf_token(browser.get(path)), **fields})


def log_in(browser, email, password=PASSWORD, **fields):
    return submit(browser, "/login", email=email, password=password, **fields)


def is_signed_in(browser):
    return browser.get("/account").status_code == 200


def audited(site):
    """Return the actor, action and target of each entry in the audit log, oldest first."""
    with site.app.app_context():
        return [
            tuple(row) for row in sql.run("SELECT actor, action, target FROM audit_log ORDER BY id")
        ]
