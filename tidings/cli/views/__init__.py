"""Results as people read them. A command names its view, which is a function in one of these modules."""

from tidings.cli.shell import Result
from tidings.cli.views import chain, identity, implementer, mail, operator, records, team


def show(view: str, result: Result) -> None:
    modules = (mail, records, chain, team, identity, operator, implementer)
    next(vars(module)[view] for module in modules if view in vars(module))(result)
