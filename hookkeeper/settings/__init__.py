"""The configuration file, checked and with its secrets resolved."""

from hookkeeper.settings.destination import Destination
from hookkeeper.settings.loading import load, parse
from hookkeeper.settings.root import Settings, current_settings
from hookkeeper.settings.source import Source

__all__ = ["Destination", "Settings", "Source", "current_settings", "load", "parse"]
