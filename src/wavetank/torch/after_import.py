"""Runs a function once a module has been imported, so that nobody imports it for that alone."""

import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def after_import(name: str, action: Callable[[], None]) -> None:
    if name in sys.modules:
        action()
    else:
        sys.meta_path.insert(0, _Watcher(name, action))


class _Watcher:
    def __init__(self, name: str, action: Callable[[], None]) -> None:
        self._name = name
        self._action = action
        self._resting = False

    def find_spec(self, name: str, *where: object) -> ModuleSpec | None:
        if name != self._name or self._resting:
            return None
        self._resting = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._resting = False
        if spec is None:
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_act(module: ModuleType) -> None:
            execute(module)
            self._resting = True
            self._action()

        loader.exec_module = execute_and_act
        return spec
