"""Bayesian regression for bounded data, in Python on Stan.

`fit` gives a posterior, `overview` shows it, and the other calls take it and answer in y's units.
"""

from importlib import import_module

import lazy_loader

# __init__.pyi lists the names. Each is imported on first use.
_load, _, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name != "sklearn"]  # That one needs an extra.


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version("pybstan")
    if name in _names:
        return _load(name)
    ours = import_module("pybstan.spellings").CALLS.get(name)
    hint = f". Use {ours}" if ours else ""
    raise AttributeError(f"module 'pybstan' has no attribute {name!r}{hint}")


def __dir__() -> list[str]:
    return __all__
