"""Registers the PyTorch backend without importing PyTorch, which takes seconds and may not be installed."""
from __future__ import annotations

import importlib
import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

DISTRIBUTED = "torch.distributed"
OLDEST_TORCH = "2.6"


def _create_group(*arguments: Any) -> object:
    import torch
    if torch.__version__ < OLDEST_TORCH:
        raise RuntimeError(f"railweave needs PyTorch {OLDEST_TORCH} or later, and this is {torch.__version__}")
    from .group import ProcessGroup
    return ProcessGroup(*arguments)


def _register(distributed: ModuleType) -> None:
    if distributed.is_available() and not hasattr(distributed.Backend, "RAILWEAVE"):
        # PyTorch 1 takes no `devices`. It must still import, and its user is told to upgrade on asking for a group.
        options = {"devices": ["cpu"]} if hasattr(distributed.Backend, "backend_capability") else {}
        distributed.Backend.register_backend("railweave", _create_group, **options)


class _RegisteringLoader:
    """Wraps the loader of torch.distributed, to register the backend as soon as that module has run."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _register(module)


class _Finder:
    """An import hook that lets the other finders locate torch.distributed, and wraps the loader that they give."""

    def __init__(self) -> None:
        self._searching = False  # The search comes back to this hook. Python's import lock guards the flag.

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != DISTRIBUTED or self._searching or name in sys.modules:
            return None
        self._searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if not spec or not spec.loader:
            return None
        spec.loader = _RegisteringLoader(spec.loader)
        found: ModuleSpec = spec
        return found


def register_with_torch() -> None:
    """Registers the backend now if the program has imported PyTorch, and otherwise when it does."""
    if sys.modules.get(DISTRIBUTED):
        _register(importlib.import_module(DISTRIBUTED))
    else:
        sys.meta_path.insert(0, _Finder())
