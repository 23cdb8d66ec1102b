"""Signs in through the form, for tests that reach Hookkeeper only from outside."""

from tests.support.access import csrf_token


def sign_in(client, email, password):
    form = {"email": email, "password": password, "csrf_token": csrf_token(client.get("/login"))}
    home = client.post("/login", data=form, follow_redirects=True)
    assert home.url.path == "/", home.text
    client.headers["X-CSRFToken"] = csrf_token(home)
