"""dj-stripe set to verify and store only: no middleware, no processing, connections kept open."""

import os
from urllib.parse import urlsplit

from django.conf import settings
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application


def database(url: str) -> dict:
    parts = urlsplit(url)
    if parts.scheme == "sqlite":
        pragmas = "pragma journal_mode=WAL; pragma synchronous=FULL"
        return {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": parts.path[1:],
            "OPTIONS": {"timeout": 30, "init_command": pragmas},
        }
    return {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": parts.path[1:],
        "USER": parts.username,
        "HOST": parts.hostname,
        "PORT": parts.port,
    }


settings.configure(
    SECRET_KEY="benchmark",
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF="djstripe.urls",
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "djstripe"],
    DATABASES={"default": database(os.environ["BENCH_DATABASE_URL"]) | {"CONN_MAX_AGE": None}},
    # The same tables, straight from the models: its migrations take half a minute.
    MIGRATION_MODULES=dict.fromkeys(["auth", "contenttypes", "djstripe"]),
    USE_I18N=False,
    STRIPE_LIVE_MODE=True,
    STRIPE_LIVE_SECRET_KEY="sk_live_unused",
    DJSTRIPE_FOREIGN_KEY_TO_FIELD="id",
    DJSTRIPE_WEBHOOK_EVENT_CALLBACK=lambda trigger, api_key: None,
)
app = get_wsgi_application()


def create_tables() -> None:
    from djstripe.models import WebhookEndpoint

    call_command("migrate", run_syncdb=True, verbosity=0)
    endpoint = WebhookEndpoint(
        id="we_benchmark",
        djstripe_uuid=os.environ["BENCH_ENDPOINT"],
        secret=os.environ["BENCH_SECRET"],
        enabled_events=["*"],
        livemode=True,
    )
    WebhookEndpoint.objects.bulk_create([endpoint])
