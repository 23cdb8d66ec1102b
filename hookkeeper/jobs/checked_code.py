"""Keeps the handlers' code as it was checked, for the workers that start later.

By then the files may hold a release that was refused, or half of one.
"""

import marshal
import sys
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from types import CodeType

from hookkeeper import logs


@dataclass(frozen=True)
class CheckedCode:
    modules: dict[str, tuple[str, bytes]] = field(default_factory=dict)
    """By name, each one's path and compiled code."""

    @classmethod
    def of(cls, imported: Iterable[str], handlers: Collection[str]) -> "CheckedCode":
        """Keep the handlers' packages wherever they are, and any other code that is no library."""
        packages, modules = {name.partition(".")[0] for name in handlers}, {}
        for name in imported:
            loader = getattr(sys.modules[name], "__loader__", None)
            if type(loader) is not SourceFileLoader or loader.name != name:
                continue
            if name.partition(".")[0] in packages or logs.is_the_users(loader.path):
                modules[name] = loader.path, marshal.dumps(loader.get_code(name))
        return cls(modules)

    def use(self) -> None:
        """From now on, this process imports these modules from here."""
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name not in self.modules:
            return None
        path, code = self.modules[name]
        return spec_from_file_location(name, path, loader=_Loader(name, path, code))


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, code: bytes) -> None:
        super().__init__(name, path)
        self._code = code

    def get_code(self, _name: str) -> CodeType:
        code: CodeType = marshal.loads(self._code)
        return code
