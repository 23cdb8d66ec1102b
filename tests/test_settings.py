import pytest

from hookkeeper import settings
from hookkeeper.checking import configuration
from hookkeeper.errors import UserError

SOURCE = '[sources.shop]\nprovider = "stripe"\nsecrets = ["whsec_hush"]\n'
DESTINATION = '[destinations.app]\nurl = "https://a.example"\nsources = ["shop"]\n'


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "hookkeeper.toml").write_bytes(text.encode() if isinstance(text, str) else text)
        return settings.load(tmp_path / "hookkeeper.toml")

    return load


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("lease_secs = 3", "lease_secs: unknown key"),
        ('lease_seconds = "3"', "lease_seconds: "),
        ("lease_seconds = nan", "lease_seconds: "),
        ("retry_delays = [1, -1]", "retry_delays.1: "),
        ('handlers = "shop"', "handlers: "),
        ('timezone = "Mars/Base"', "timezone: "),
        ('reconcile_at = "25:00"', "reconcile_at: "),
        ('database_url = "mysql://u:hush@h/d"', "database_url: "),
        ('database_url = "hush"', "database_url: "),
        ('database_url = "env:HK_UNSET"', "database_url: env:HK_UNSET is missing"),
        ('database_url = "postgresql://u:p@hush@h/d"', "database_url: write an @ in its password"),
        ('database_url = "postgresql://u:p@hush/x@h/d"', "database_url: write an @"),
        ('redis_url = "hush"', "redis_url: "),
        ('redis_url = "redis://:hush/x@h:6379"', "redis_url: its port"),
        ('redis_url = "redis://:12/hush@h:6379"', "password URL-encoded"),
        ('public_url = "https://user:[hush]@h/"', "public_url: its port"),
        (SOURCE + 'name = "hush"', "sources.shop.name: unknown key"),
        ("reconcile_at = 3", "reconcile_at: must be a time of day"),
        ('reconcile_at = "03:00+01:00"', "Its zone is `timezone`"),
        ('handlers = ["shop.py"]', "handlers.0: must be the name of a module"),
        ('public_url = "https://user:hush/"', "public_url: its port"),
        ("public_url = \u201chush\u201d", 'Text needs "straight quotes"'),
        ('workers = "3"', "workers: must be a whole number, without quotes"),
        ("worker = 3", "worker: unknown key. Did you mean workers?"),
        (SOURCE + 'enviroment = "test"', "Did you mean environment?"),
        (SOURCE + "reconcile.object = []", "Did you mean objects?"),
        (SOURCE + 'handlers = ["shop"]', "Move it to the top of the file"),
        (SOURCE.replace("whsec_hush", "${hush}"), "secrets: to refer to a value, write"),
        (SOURCE.replace("whsec_hush", "$STRIPE_SECRET"), "secrets: to refer to a value, write"),
        (SOURCE.replace("whsec_hush", "ENV:hush"), "secrets: to refer to a value, write"),
        (SOURCE.replace("whsec_hush", "whsec_..."), "secrets: it ends in dots"),
        (SOURCE.replace("whsec_hush", "whsec_hush\\nwhsec_b"), "secrets: it has several lines"),
        (
            SOURCE + "act_from = 2027-02-01T00:00:00Z\nact_until = 2027-01-01T00:00:00Z",
            "sources.shop.act_until: it is before act_from",
        ),
        ('path = "x"', "path: unknown key"),
        ("sources = 3", "sources: "),
        ("[sources.shop", "not valid TOML"),
        ("# é".encode("cp1252"), "not UTF-8"),
        (SOURCE + 'secret = "hush"', "sources.shop.secret: unknown key"),
        (SOURCE.replace("stripe", "strype"), "sources.shop.provider: "),
        (SOURCE.replace("shop", '"a/b"'), "sources.a/b"),
        (SOURCE.replace('["whsec_hush"]', '"hush"'), "sources.shop.secrets: "),
        (SOURCE.replace("whsec_hush", " "), "sources.shop.secrets: there is no usable secret"),
        (SOURCE.replace("whsec_hush", "env:HK_UNSET"), "sources.shop.secrets: env:HK_UNSET is"),
        (SOURCE + "act_from = 2027-01-04T16:00:00", "sources.shop.act_from: must be a time with"),
        (SOURCE + "[sources.shop.reconcile]\nevent = []", "sources.shop.reconcile.event: unknown"),
        (DESTINATION + 'secret = "whsec_aHVzaA=="', "destinations.app.sources: no source is named"),
        (SOURCE + DESTINATION + 'secret = "hush!"', "destinations.app.secret: "),
        (SOURCE + DESTINATION + 'secret = "hush"\nsign_as = "x"', "destinations.app.sign_as: "),
    ],
)
def test_a_mistake_names_its_key_in_one_line_and_shows_no_secret(load, text, expected):
    with pytest.raises(UserError) as error:
        load(text)

    assert expected in str(error.value)
    assert "hush" not in str(error.value)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_secrets_are_resolved_and_trimmed_and_blank_ones_are_skipped(
    load, tmp_path, monkeypatch, encoding
):
    monkeypatch.setenv("HK_SECRET", " one\n")
    (tmp_path / "secret.txt").write_bytes("two\r\n".encode(encoding))
    secrets = '"env:HK_UNSET", "", "env:HK_SECRET", "file:secret.txt", " three "'
    windows = SOURCE.replace('"whsec_hush"', secrets).replace("\n", "\r\n")

    loaded = load(windows.encode(encoding))

    assert loaded.sources["shop"].secrets == ["one", "two", "three"]
    assert "three" not in repr(loaded) + repr(loaded.sources["shop"])


def test_an_option_of_the_database_may_hold_an_at_sign(load):
    url = "postgresql://u:p@h/d?sslrootcert=/home/me@corp/ca.pem"

    assert "ca.pem" in load(f'database_url = "{url}"').database_url


def test_only_a_word_with_a_colon_is_a_reference(load):
    assert load('keep_records = ["file", "env"]').keep_records == ["file", "env"]


def test_a_file_that_cannot_be_looked_at_is_named(load, tmp_path):
    unreachable = "a" * 300  # Unlike a folder's permissions, this stops root too.

    with pytest.raises(UserError, match=r"Cannot read .*aaa"):
        load(SOURCE.replace('"whsec_hush"', f'"whsec_hush", "file:{unreachable}"'))
    with pytest.raises(UserError, match=r"Cannot read .*aaa"):
        settings.load(tmp_path / unreachable)


def test_check_warns_of_settings_that_have_no_effect(load):
    idle = SOURCE + 'owner = "pay"\nreconcile.objects = ["charge"]\n[alerts.owners]\nPay = []'

    def warned(text):
        return [f.subject for f in configuration.run(load(text)) if f.verdict == "warn"][1:]

    assert warned(idle) == ["source shop", "alerts.owners.Pay"]
    assert warned(idle.replace("Pay", "pay").replace("owner =", 'api_key = "k"\nowner =')) == []


def test_the_database_is_found_beside_the_file(load, tmp_path):
    assert load("").database_url == f"sqlite:///{tmp_path}/hookkeeper.db"
    assert load('database_url = "postgres://h/d"').database_url == "postgresql+psycopg://h/d"


@pytest.mark.parametrize("typed", ['"04:30"', '"4:30"', "04:30:00"])
def test_the_nightly_time_may_be_text_or_a_toml_time(load, typed):
    assert str(load(f"reconcile_at = {typed}").reconcile_at) == "04:30:00"
