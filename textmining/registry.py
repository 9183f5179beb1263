"""Finds the task kinds, formats and protocols: the modules of one of our packages, and installed plug-ins."""

import pkgutil
from collections.abc import Iterator, Mapping
from importlib import import_module
from importlib.metadata import entry_points
from threading import RLock
from typing import TypeVar

Item = TypeVar("Item")


class PluginError(Exception):
    """An installed plug-in cannot be loaded, or uses a name that is taken."""


class Registry(Mapping[str, Item]):
    """Maps names to implementations of one interface.

    An implementation calls `add` when its module is imported. The first look-up imports all those modules.
    """

    def __init__(self, package: str, entry_point_group: str = "") -> None:
        self._package = package
        self._entry_point_group = entry_point_group
        self._items: dict[str, Item] = {}
        self._lock = RLock()
        self._is_loaded = False

    def add(self, name: str, item: Item) -> None:
        if name in self._items:
            raise PluginError(f"{type(item).__module__} cannot use the name {name!r}, because it is taken.")
        self._items[name] = item

    def __getitem__(self, name: str) -> Item:
        return self._load()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._load()))

    def __len__(self) -> int:
        return len(self._load())

    def _load(self) -> dict[str, Item]:
        with self._lock:
            if not self._is_loaded:
                self._is_loaded = True  # set first, because a module may look a name up while it is imported
                try:
                    self._import_modules()
                except BaseException:
                    self._is_loaded = False
                    raise
        return self._items

    def _import_modules(self) -> None:
        for module in pkgutil.iter_modules(import_module(self._package).__path__):
            import_module(f"{self._package}.{module.name}")
        for plugin in entry_points(group=self._entry_point_group) if self._entry_point_group else ():
            try:
                plugin.load()
            except Exception as error:
                raise PluginError(f"The plug-in {plugin.value} cannot be loaded: {error}") from error
