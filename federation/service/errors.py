"""The codes of what goes wrong in running a role."""

from enum import StrEnum, auto


class RunCode(StrEnum):
    LISTEN_INVALID = auto()
    LISTEN_FAILED = auto()
    DOMAIN_IN_USE = auto()
    DATABASE_RETIRED = auto()
    UNHEALTHY = auto()
