"""Changes how another library behaves for our own calls, while the rest of the program sees no difference."""

import builtins
import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial, wraps
from importlib import import_module
from types import MethodType, ModuleType
from typing import Any

Function = Callable[..., Any]


def skip(*args: Any, **kwargs: Any) -> None:
    """Replaces a function that must do nothing."""


class Patches:
    """Replaces functions for the threads that are inside `applied`. When the last one leaves, all is put back.

    A key is `module:function`, `module:Class.method`, or `module:imported.function` for only the calls that `module`
    makes. One that no longer exists is passed over. A replacement function takes the original, and then its
    arguments. A replacement class is used as it is.
    """

    def __init__(self, replacements: Mapping[str, Function], *, all_threads: bool = False) -> None:
        self.replacements = replacements
        self._active = ContextVar("active", default=all_threads)
        self._users = 0
        self._undo: list[Callable[[], None]] = []
        self._locks: dict[int, threading.Lock] = {}  # By process, as a fork may copy a lock that is held.

    @contextmanager
    def applied(self) -> Iterator[None]:
        lock = self._locks.setdefault(os.getpid(), threading.Lock())
        with lock:
            for target, replacement in () if self._users else self.replacements.items():
                with suppress(ImportError, AttributeError):
                    self._install(target, replacement)
            self._users += 1
        token = self._active.set(True)
        try:
            yield
        finally:
            self._active.reset(token)
            with lock:
                self._users -= 1
                while self._undo and not self._users:
                    self._undo.pop()()

    def _install(self, target: str, replacement: Function) -> None:
        module_name, _, path = target.partition(":")
        holder, _, name = path.rpartition(".")
        module = sys.modules.get(module_name) or import_module(module_name)
        owner = getattr(module, holder) if holder else module
        original = getattr(owner, name, None) or getattr(builtins, name)
        ours = replacement if isinstance(replacement, type) else partial(replacement, original)

        def choose() -> Any:
            return ours if self._active.get() else original

        if holder and isinstance(owner, ModuleType):
            # It chooses as the name is looked up: through a wrapper, a warning would seem to come from this module.
            view = ModuleType(owner.__name__)
            vars(view)["__getattr__"] = lambda wanted: choose() if wanted == name else getattr(owner, wanted)
            self._set(module, holder, view)
        else:
            wrapper = wraps(original)(lambda *args, **kwargs: choose()(*args, **kwargs))
            self._set(owner, name, staticmethod(wrapper) if isinstance(original, MethodType) else wrapper)

    def _set(self, owner: object, name: str, value: object) -> None:
        own = vars(owner)
        self._undo.append(partial(setattr, owner, name, own[name]) if name in own else partial(delattr, owner, name))
        setattr(owner, name, value)
