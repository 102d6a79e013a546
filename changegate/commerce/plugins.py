"""Finds formats and rules, so that adding one is adding a file."""

import importlib
import pkgutil
from types import ModuleType
from typing import Any


def defined_in(package: ModuleType, name: str) -> list[Any]:
    """What each module of the package defines under `name`, by the modules' names."""
    modules = sorted(module.name for module in pkgutil.iter_modules(package.__path__))
    found = (
        getattr(importlib.import_module(f"{package.__name__}.{module}"), name, None) for module in modules
    )
    return [definition for definition in found if definition is not None]
