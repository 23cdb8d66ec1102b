"""`[receiver]`"""

from pydantic import PositiveInt

from hookkeeper.settings.section import Section


class Receiver(Section):
    processes: PositiveInt = 2
