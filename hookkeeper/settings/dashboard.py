"""`[dashboard]`"""

from hookkeeper.settings.section import Section


class Dashboard(Section):
    secret_key: str | None = None
