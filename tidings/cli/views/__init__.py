"""Results as people read them. A command names its view, which is a function in one of these modules."""

from importlib import import_module

from tidings.cli.shell import Result

_MODULES = ("mail", "records", "chain", "team", "saved", "window", "folders", "identity", "operator", "implementer")


def show(view: str, result: Result) -> None:
    loaded = (vars(import_module(f"{__name__}.{name}")) for name in _MODULES)
    next(names[view] for names in loaded if view in names)(result)
