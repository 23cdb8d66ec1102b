"""`[sources.NAME.reconcile]`"""

from pydantic import NonNegativeFloat

from hookkeeper.settings.section import Section


class Reconcile(Section):
    events: list[str] | None = None
    settle_seconds: NonNegativeFloat = 900
