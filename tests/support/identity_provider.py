"""A real OpenID Connect server on loopback: Django OAuth Toolkit, which does not use Authlib.

Its sign-in form asks for a subject and that subject's claims, in place of a password.
"""

import json
import sys

import httpx

from hookkeeper.demo.servers import Server

CLIENT = {"client_id": "hookkeeper", "client_secret": "a-secret-for-tests"}
CALLBACK = "/login/oidc/callback"
FORM = """<!doctype html><link rel="icon" href="data:,"><form method="post">
<input name="subject"><input name="claims"><button>Sign in</button></form>"""


class IdentityProvider(Server):
    def command(self):
        return [sys.executable, "-P", __file__, str(self.port)]

    @property
    def settings(self):
        """The keys of `[dashboard.oidc]`."""
        return CLIENT | {
            "issuer": f"http://127.0.0.1:{self.port}",
            "viewer_groups": ["finance"],
            "operator_groups": ["support"],
            "admin_groups": ["platform"],
        }

    def approve(self, authorize_url, subject, **claims):
        """Sign in at the provider, and return the address that it sends the browser back to."""
        with httpx.Client(base_url=self.settings["issuer"], trust_env=False) as browser:
            browser.post(
                "/accounts/login/", data={"subject": subject, "claims": json.dumps(claims)}
            )
            return browser.get(authorize_url).headers["Location"]


def _configure():
    import django
    from django.conf import settings
    from jwcrypto.jwk import JWK

    key = JWK.generate(kty="RSA", size=2048).export_to_pem(private_key=True, password=None)
    settings.configure(
        SECRET_KEY="for tests",
        ALLOWED_HOSTS=["127.0.0.1"],
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "provider.db"}},
        INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "oauth2_provider"],
        MIGRATION_MODULES=dict.fromkeys(["auth", "contenttypes", "oauth2_provider"]),
        MIDDLEWARE=[
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
        ],
        SESSION_ENGINE="django.contrib.sessions.backends.signed_cookies",
        PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
        ROOT_URLCONF="__main__",
        OAUTH2_PROVIDER={
            "OIDC_ENABLED": True,
            "OIDC_RSA_PRIVATE_KEY": key.decode(),
            "PKCE_REQUIRED": True,
            "SCOPES": {"openid": "", "email": "", "profile": ""},
            "OAUTH2_VALIDATOR_CLASS": "__main__.Claims",
        },
    )
    django.setup()


if __name__ == "__main__":
    _configure()

    from django.contrib.auth import login
    from django.contrib.auth.models import User
    from django.core.management import call_command
    from django.core.servers.basehttp import run
    from django.core.wsgi import get_wsgi_application
    from django.http import HttpResponse, HttpResponseRedirect
    from django.urls import include, path
    from oauth2_provider.models import Application
    from oauth2_provider.oauth2_validators import OAuth2Validator

    claims_of = {}

    class Claims(OAuth2Validator):
        """`groups` is in the ID token, and `roles` only at the userinfo endpoint."""

        oidc_claim_scope = None

        def get_additional_claims(self, request):
            return {k: v for k, v in claims_of[request.user.username].items() if k != "roles"}

        def get_userinfo_claims(self, request):
            return super().get_userinfo_claims(request) | claims_of[request.user.username]

    def sign_in(request):
        if request.method == "GET":
            return HttpResponse(FORM)
        claims_of[request.POST["subject"]] = json.loads(request.POST["claims"])
        login(request, User.objects.get_or_create(username=request.POST["subject"])[0])
        return HttpResponseRedirect(request.GET.get("next", "/"))

    urlpatterns = [path("accounts/login/", sign_in), path("", include("oauth2_provider.urls"))]
    call_command("migrate", run_syncdb=True, verbosity=0)
    Application.objects.create(
        **CLIENT,
        client_type="confidential",
        authorization_grant_type="authorization-code",
        algorithm="RS256",
        skip_authorization=True,
        # On loopback, any port matches.
        redirect_uris=f"http://hookkeeper.test{CALLBACK} http://127.0.0.1{CALLBACK}",
    )
    run("127.0.0.1", int(sys.argv[1]), get_wsgi_application(), threading=True)
