"""Keeps each principal's history and custody keys in one file, so that the two change together."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from nacl.exceptions import CryptoError
from nacl.secret import Aead
from pydantic import Field

from federation.core.errors import TidingsError
from federation.core.history import TrustedHistory, reread_history
from federation.core.keys import PrivateKey
from federation.core.principal import Principal
from federation.files import DRAFT, SecretFile, Stored, StoredKey, Watched, sync_folder
from node.custody.passphrase import SALT_BYTES, Passphrases, derive
from node.errors import NodeCode

CUSTODY_KEYS = "this home's keys"
_NEXT = "next"


class KeyChange(Stored):
    """Entries that are on disk, with their keys, and that a directory may or may not have taken yet."""

    entries: list[bytes]
    via: str | None
    """The domain to append them at."""
    notify: bool = False
    reseal: bool = False
    refile: bool = False
    """Whether to bring the recovery file up to date. A copy of the home on this machine must not, unasked."""
    tell: list[str] = []
    """Other homes that should hear of a recovery."""


@dataclass(frozen=True)
class Pending:
    change: KeyChange
    installation: PrivateKey | None = None
    invite: str | None = field(default=None, repr=False)
    """To register with, once the entries are appended."""


@dataclass(frozen=True)
class CustodyState:
    principal: Principal
    recovery_file: Path
    """Where the recovery file was last seen. Its owner is told to take it elsewhere."""
    retired: Mapping[bytes, int] = field(default_factory=dict)
    """When each earlier encryption key was replaced."""
    pending: Pending | None = None


@dataclass(frozen=True)
class CustodySummary:
    """What can be read of custody without its passphrase."""

    history: TrustedHistory
    recovery_file: Path
    retired: Mapping[bytes, int]
    change: KeyChange | None
    protected: bool


class _Secrets(Stored):
    keys: list[StoredKey]
    installation: StoredKey | None
    invite: str | None = Field(repr=False)


class _Sealed(Stored):
    salt: bytes = Field(min_length=SALT_BYTES, max_length=SALT_BYTES)
    box: bytes


class _CustodyFile(SecretFile):
    KIND = "custody"
    history: list[bytes]
    recovery_file: Path
    retired: list[tuple[bytes, int]]
    change: KeyChange | None
    secrets: _Secrets | _Sealed


class Vault:
    """The custody files as they are now, since another process may change them."""

    def __init__(self, folder: Path, passphrases: Passphrases) -> None:
        self.passphrases = passphrases
        self._folder = folder
        self._files: dict[bytes, Watched[tuple[_CustodyFile, CustodySummary]]] = {}
        self._opened: dict[bytes, tuple[CustodySummary, CustodyState]] = {}
        self._derived: dict[bytes, bytes] = {}
        self._salts: dict[str, bytes] = {}
        """One for each passphrase, so that opening all the members' files takes one derivation."""

    def has(self, principal: bytes) -> bool:
        return self._path(principal).exists()

    def principals(self) -> list[bytes]:
        return [bytes.fromhex(path.stem) for path in sorted(self._folder.glob("[0-9a-f]" * 64 + ".json"))]

    def label(self, principal: bytes) -> CustodySummary:
        return self._read(principal)[1]

    def load(self, principal: bytes) -> CustodyState:
        file, summary = self._read(principal)
        if principal not in self._opened or self._opened[principal][0] is not summary:
            secrets = self._unseal(file.secrets) if isinstance(file.secrets, _Sealed) else file.secrets
            keys = tuple(stored.key() for stored in secrets.keys)
            installation = secrets.installation.key() if secrets.installation else None
            pending = Pending(summary.change, installation, secrets.invite) if summary.change else None
            custody = CustodyState(Principal(summary.history, keys), summary.recovery_file, summary.retired, pending)
            self._opened[principal] = summary, custody
        return self._opened[principal][1]

    def save(self, custody: CustodyState) -> None:
        """Save under the passphrase that the file has now, if it has one."""
        self.save_like(custody, custody.principal.id)

    def save_like(self, custody: CustodyState, model: bytes) -> None:
        """Save under the passphrase that protects the keys of `model`, if one does."""
        self._finish_change()
        salt = None
        if self.has(model) and isinstance(sealed := self._read(model)[0].secrets, _Sealed):
            self.load(model)
            salt = sealed.salt
        self._write(custody, salt)

    def save_under(self, custody: CustodyState, passphrase: str | None) -> None:
        self._write(custody, self._salt_for(passphrase))

    def change_passphrase(self, everyone: list[CustodyState], passphrase: str | None) -> None:
        """Change it for all or for none, since a node has only one. The rename of the folder is the moment."""
        draft = self._folder / f"{DRAFT}next"
        shutil.rmtree(draft, ignore_errors=True)
        for custody in everyone:
            self._file_of(custody, self._salt_for(passphrase)).save(draft / self._path(custody.principal.id).name)
        draft.rename(self._folder / _NEXT)
        sync_folder(self._folder)
        self._finish_change()

    def _finish_change(self) -> None:
        """Put in place the files that `change_passphrase` has left, even if that was in a process which died."""
        with suppress(FileNotFoundError):  # there are none, or another process is doing the same
            for path in sorted((self._folder / _NEXT).iterdir()):
                with suppress(FileNotFoundError):
                    path.replace(self._folder / path.name)
            sync_folder(self._folder)
            (self._folder / _NEXT).rmdir()

    def _salt_for(self, passphrase: str | None) -> bytes | None:
        if passphrase is None:
            return None
        if passphrase not in self._salts:
            salt = self._salts[passphrase] = os.urandom(SALT_BYTES)
            self._derived[salt] = derive(passphrase, salt)
        return self._salts[passphrase]

    def _write(self, custody: CustodyState, salt: bytes | None) -> None:
        self._finish_change()
        self._file_of(custody, salt).save(self._path(custody.principal.id))
        self._files.pop(custody.principal.id, None)
        for draft in self._folder.glob(f"{DRAFT}*"):  # left by a crash, perhaps with a key that is now destroyed
            if draft.is_dir():
                shutil.rmtree(draft)
            else:
                draft.unlink()

    def _file_of(self, custody: CustodyState, salt: bytes | None) -> _CustodyFile:
        pending = custody.pending
        secrets: _Secrets | _Sealed = _Secrets(
            keys=[StoredKey.of(key) for key in custody.principal.keys],
            installation=StoredKey.of(pending.installation) if pending and pending.installation else None,
            invite=pending.invite if pending else None,
        )
        if salt:
            box = Aead(self._derived[salt]).encrypt(secrets.model_dump_json().encode())
            secrets = _Sealed(salt=salt, box=bytes(box))
        return _CustodyFile(
            history=custody.principal.history.entries,
            recovery_file=custody.recovery_file,
            retired=list(custody.retired.items()),
            change=pending.change if pending else None,
            secrets=secrets,
        )

    def _unseal(self, sealed: _Sealed) -> _Secrets:
        passphrase = None
        if (key := self._derived.get(sealed.salt)) is None:
            key = derive(passphrase := self.passphrases.get(CUSTODY_KEYS), sealed.salt)
        try:
            secrets = _Secrets.model_validate_json(Aead(key).decrypt(sealed.box))
        except CryptoError:
            raise TidingsError(
                NodeCode.PASSPHRASE_WRONG,
                "The passphrase does not open this home's keys. If it is lost, `tidings keys recover --discard-keys` "
                "replaces them.",
            ) from None
        self._derived[sealed.salt] = key
        if passphrase:
            self._salts.setdefault(passphrase, sealed.salt)
        return secrets

    def _read(self, principal: bytes) -> tuple[_CustodyFile, CustodySummary]:
        def load() -> tuple[_CustodyFile, CustodySummary]:
            self._finish_change()
            file = _CustodyFile.load(self._path(principal))
            history, protected = reread_history(file.history), isinstance(file.secrets, _Sealed)
            return file, CustodySummary(history, file.recovery_file, dict(file.retired), file.change, protected)

        if principal not in self._files:
            self._files[principal] = Watched(self._path(principal), load)
        return self._files[principal]()

    def _path(self, principal: bytes) -> Path:
        return self._folder / f"{principal.hex()}.json"
