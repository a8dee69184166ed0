"""Stable error codes, and the one exception that carries them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import ParamSpec, Self, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class Code(StrEnum):
    """Each code with its HTTP status, and whether the same request may succeed later."""

    status: int
    retryable: bool

    def __new__(cls, text: str, status: int, retryable: bool) -> Self:
        code = str.__new__(cls, text)
        code._value_, code.status, code.retryable = text, status, retryable
        return code

    CBOR_MALFORMED = "cbor_malformed", 400, False
    CBOR_NONCANONICAL = "cbor_noncanonical", 400, False
    CBOR_UNSUPPORTED = "cbor_unsupported", 400, False
    CBOR_TOO_COMPLEX = "cbor_too_complex", 400, False
    OBJECT_INVALID = "object_invalid", 400, False
    OBJECT_TOO_LARGE = "object_too_large", 413, False
    CAPABILITY_UNSUPPORTED = "capability_unsupported", 400, False
    VERSION_UNSUPPORTED = "version_unsupported", 400, False

    SIGNATURE_MALFORMED = "signature_malformed", 400, False
    SIGNATURE_WRONG_TYPE = "signature_wrong_type", 400, False
    SIGNATURE_INVALID = "signature_invalid", 403, False
    KEY_UNKNOWN = "key_unknown", 403, False
    KEY_INACTIVE = "key_inactive", 403, False
    KEY_WRONG_PURPOSE = "key_wrong_purpose", 403, False
    KEY_INVALID = "key_invalid", 400, False
    CLOCK_SKEW = "clock_skew", 400, True

    DESCRIPTOR_WRONG_DOMAIN = "descriptor_wrong_domain", 400, False
    DESCRIPTOR_ROLLBACK = "descriptor_rollback", 409, False
    AUTHORITY_CHANGED = "authority_changed", 409, False
    HANDOVER_INVALID = "handover_invalid", 400, False

    HISTORY_BROKEN = "history_broken", 400, False
    HISTORY_ROLLBACK = "history_rollback", 409, False
    HISTORY_FORK = "history_fork", 409, False
    HISTORY_TOO_LONG = "history_too_long", 400, False
    ENTRY_KEYS = "entry_keys", 400, False
    ENTRY_KEY_REUSED = "entry_key_reused", 400, False
    ENTRY_RECOVERY_KEY = "entry_recovery_key", 403, False
    ENTRY_CONSENT = "entry_consent", 403, False
    MOVE_UNACCEPTED = "move_unaccepted", 403, False
    RECOVERY_VOID = "recovery_void", 409, False

    ATTESTATION_MISMATCH = "attestation_mismatch", 400, False
    ATTESTATION_NOT_HOME = "attestation_not_home", 403, False
    ATTESTATION_TOO_LONG = "attestation_too_long", 400, False
    ATTESTATION_STALE = "attestation_stale", 400, True

    INVITE_INVALID = "invite_invalid", 403, False
    INVITE_USED = "invite_used", 403, False
    INVITE_EXPIRED = "invite_expired", 403, False
    NAME_INVALID = "name_invalid", 400, False
    NAME_TAKEN = "name_taken", 409, False
    NAME_UNKNOWN = "name_unknown", 404, False
    NAME_SUSPENDED = "name_suspended", 403, True
    NAME_WITHHELD = "name_withheld", 403, True
    SUCCESSION_INVALID = "succession_invalid", 403, False
    CLAIM_INVALID = "claim_invalid", 403, False
    PRINCIPAL_UNKNOWN = "principal_unknown", 404, False
    HEAD_CONFLICT = "head_conflict", 409, False
    HEAD_UNKNOWN = "head_unknown", 409, True
    MOVED = "moved", 410, True
    NOT_RESTORED = "not_restored", 409, False

    CHECKPOINT_INVALID = "checkpoint_invalid", 400, False
    LOG_PROOF_INVALID = "log_proof_invalid", 400, False
    LOG_ROLLBACK = "log_rollback", 409, False
    LOG_SPLIT = "log_split", 409, False
    LOG_GENERATION = "log_generation", 503, True
    LOG_UNWITNESSED = "log_unwitnessed", 503, True
    MISCONDUCT_UNPROVEN = "misconduct_unproven", 400, False

    ENVELOPE_TOO_LARGE = "envelope_too_large", 413, False
    ENVELOPE_LIFETIME = "envelope_lifetime", 400, False
    ENVELOPE_EXPIRED = "envelope_expired", 410, False
    ENVELOPE_MISADDRESSED = "envelope_misaddressed", 404, False
    ENVELOPE_CONFLICT = "envelope_conflict", 409, False
    ENVELOPE_UNOPENABLE = "envelope_unopenable", 400, False
    ENVELOPE_PADDING = "envelope_padding", 400, False
    ENVELOPE_UNKNOWN = "envelope_unknown", 404, False

    UNIT_UNSUPPORTED = "unit_unsupported", 400, False
    UNIT_WRONG_AUTHOR = "unit_wrong_author", 403, False
    UNIT_WRONG_AUDIENCE = "unit_wrong_audience", 403, False
    UNIT_CONFLICT = "unit_conflict", 409, False
    VERSION_MISMATCH = "version_mismatch", 400, False
    CHUNK_MISMATCH = "chunk_mismatch", 400, False
    RECIPIENT_LEFT = "recipient_left", 410, False
    HOLD_FULL = "hold_full", 429, True

    PROOF_SCOPE = "proof_scope", 403, False
    PROOF_REPLAYED = "proof_replayed", 403, False
    RECEIPT_MISMATCH = "receipt_mismatch", 400, False
    MAILBOX_UNKNOWN = "mailbox_unknown", 404, False
    LOOKUP_FAILED = "lookup_failed", 503, True
    SENDER_BLOCKED = "sender_blocked", 403, False
    QUOTA_EXCEEDED = "quota_exceeded", 429, True
    RATE_LIMITED = "rate_limited", 429, True

    REQUEST_TOO_LARGE = "request_too_large", 413, False
    REQUEST_UNKNOWN = "request_unknown", 404, True
    BUSY = "busy", 503, True
    STORAGE_FAILED = "storage_failed", 503, True
    INTERNAL = "internal", 500, True

    UNREACHABLE = "unreachable", 502, True
    TIMEOUT = "timeout", 504, True
    TLS_FAILED = "tls_failed", 502, True
    REDIRECT_REFUSED = "redirect_refused", 502, True
    ADDRESS_REFUSED = "address_refused", 502, True
    DOMAIN_UNLISTED = "domain_unlisted", 403, False
    RESPONSE_INVALID = "response_invalid", 502, True


class TidingsError(Exception):
    """A refusal or a failure. `code` is for programs and never changes; `message` is for people."""

    proof: bytes | None = None
    """An encoded `Misconduct`, if the error is that a directory contradicted itself."""
    http_status: int | None = None
    """If it is that a server answered, and not as Tidings does."""

    def __init__(
        self, code: str, message: str, *, retryable: bool | None = None, server_time: int | None = None
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.retryable = (isinstance(code, Code) and code.retryable) if retryable is None else retryable
        self.server_time = server_time

    def within(self, context: str, *, retryable: bool | None = None) -> "TidingsError":
        """The same error, saying where it arose."""
        retryable = self.retryable if retryable is None else retryable
        error = TidingsError(self.code, f"{context}: {self.message}", retryable=retryable, server_time=self.server_time)
        error.proof = self.proof
        return error


@contextmanager
def any_fault(code: Code, context: str) -> Iterator[None]:
    """For a check that has one code, whatever is wrong."""
    try:
        yield
    except TidingsError as error:
        raise TidingsError(code, f"{context}: {error.message}") from None


def attempt(step: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T | TidingsError:
    """For the items of a request, each of which succeeds or fails alone."""
    try:
        return step(*args, **kwargs)
    except TidingsError as error:
        return error


def clock_skew(what: str, claimed: int, now: int) -> TidingsError:
    side = "ahead of" if claimed > now else "behind"
    return TidingsError(
        Code.CLOCK_SKEW,
        f"{what} is dated {abs(claimed - now)} seconds {side} the reader's clock. "
        "One of the two clocks is wrong: set both from a time server.",
        server_time=now,
    )
