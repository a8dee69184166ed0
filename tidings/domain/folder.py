"""A domain's folder. Each role has a subfolder with its own key and database; the authority key belongs to neither."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, Literal

from directory import dating, histories, name_bindings, transparency_log
from directory.continuity import Continuity, PostgresContinuity
from directory.notary import Notary
from federation import clock
from federation.core import cose, limits
from federation.core.descriptor import Descriptor, DomainKey, Limits, TrustedDescriptor, judge_descriptor
from federation.core.errors import TidingsError
from federation.core.invite import Invite
from federation.core.keys import PrivateKey
from federation.core.names import parse_name
from federation.files import FileCode, Watched, write_file
from federation.keyring import Keyring
from federation.service.config import NetworkFile
from federation.service.errors import RunCode
from federation.service.sql import Sql, Store, once
from federation.service.sqlite_store import Sqlite
from relay import mailboxes
from tidings.domain.domain_file import DomainConfig, Role

SCHEMAS = {"relay": mailboxes.SCHEMA, "directory": histories.SCHEMA}

DomainPurpose = Literal["authority", "attestation", "receipt"]

_KEYS: dict[DomainPurpose, str] = {
    "authority": "authority.key",
    "attestation": "directory/attestation.key",
    "receipt": "relay/receipt.key",
}


class DomainFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.network = NetworkFile(path)
        self.keys = {purpose: Keyring(path / name, purpose) for purpose, name in _KEYS.items()}
        self.witness_keys = Keyring(path / "directory/witness.key", "attestation")
        """Made when the domain first witnesses another. The descriptor has it apart, so it can attest nothing."""
        self.directory_database = path / "directory/directory.db"
        self.relay_database = path / "relay/relay.db"
        self.former = path / "directory/former"
        self._config = path / "domain.toml"
        self._descriptor = path / "descriptor.cose"
        self.pending = path / "pending.json"
        self.well_known = path / "well-known.json"
        self.descriptor = Watched(self._descriptor, lambda: self._read_descriptor(self._descriptor))
        """As published now, so that running daemons follow a new one at once."""

    def config(self) -> DomainConfig:
        if not self._config.exists():
            raise TidingsError(
                FileCode.FILE_MISSING,
                f"There is no domain in {self.path}. Name its folder with --dir, or run `tidings domain init`.",
            )
        return DomainConfig.load(self._config)

    def former_descriptors(self) -> list[TrustedDescriptor]:
        return [self._read_descriptor(path) for path in self.former.glob("*.cose")]

    def notary(self) -> Notary:
        fresh_seconds = self.config().directory.fresh_seconds
        return Notary(
            self.keys["attestation"], self.descriptor, self.former_descriptors, fresh_seconds, self.continuity()
        )

    def continuity(self, config: DomainConfig | None = None) -> Continuity:
        is_postgres = (config or self.config()).database
        return PostgresContinuity(self.path / "directory/signed") if is_postgres else Continuity()

    def authority(self, *elsewhere: Path) -> PrivateKey:
        ring, wanted = self.keys["authority"], self.descriptor().authority
        for path in filter(Path.exists, (ring.path, *elsewhere)):
            for key in Keyring(path, "authority").held():
                if key.kid == wanted:
                    return key
        raise TidingsError(
            FileCode.FILE_MISSING,
            f"This needs the authority key, and it is not at {ring.path}. Put it back there. "
            "If it is lost for good, run `tidings domain rotate authority --lost`.",
        )

    def store(self, role: Role, config: DomainConfig | None = None) -> Store:
        config = config or self.config()
        if config.database is None:
            return Sqlite(self.relay_database if role == "relay" else self.directory_database, SCHEMAS[role])
        try:
            from federation.service.postgres import Postgres
        except ImportError:
            raise TidingsError(
                FileCode.CONFIG_INVALID, "database: PostgreSQL needs the extra. Run `pip install 'tidings[postgres]'`."
            ) from None
        return Postgres(config.database, f"{role} {config.domain}", SCHEMAS[role])

    def directory(self) -> AbstractContextManager[Sql]:
        return once(self.store("directory"))

    def relay(self) -> AbstractContextManager[Sql]:
        return once(self.store("relay"))

    def is_in_use(self, role: Role, config: DomainConfig) -> bool:
        """Say whether the database that `config` names has anything of this role that could be lost."""
        if isinstance(store := self.store(role, config), Sqlite) and not store.path.exists():
            return False
        with closing(store.open()) as session, session.reading() as db:
            return bool(db.execute(f"SELECT 1 FROM {'envelopes' if role == 'relay' else 'principals'} LIMIT 1").get)

    @contextmanager
    def held(self, *, alone: bool) -> Iterator[None]:
        """Hold the folder: together, as daemons do, or alone, to replace their databases."""
        with ExitStack() as stack:
            try:
                stack.enter_context(locked(self.path, alone=alone))
            except BlockingIOError:
                advice = "Stop its daemons first, on every host" if alone else "It is being restored or migrated"
                raise TidingsError(RunCode.DOMAIN_IN_USE, f"{self.path} is in use. {advice}.") from None
            yield

    def save(self, config: DomainConfig) -> None:
        config.save(self._config, 0o600)  # a database's URL may have a password

    def revise(self, **changes: object) -> None:
        with DomainConfig.editing(self._config, 0o600) as config:
            for name, value in changes.items():
                setattr(config, name, value)

    @property
    def exists(self) -> bool:
        return self._config.exists()

    def require_published(self) -> None:
        if any(vars(self.descriptor().fields)[name] != value for name, value in self.config().published.items()):
            raise TidingsError(
                FileCode.CONFIG_INVALID,
                "A URL or the relay in domain.toml is not the one in the signed descriptor. "
                "Run `tidings domain publish`.",
            )

    def name(self, text: str) -> str:
        return parse_name(text.strip().lower().removesuffix(f"@{self.config().domain}"))

    def create(self, config: DomainConfig) -> None:
        if self._config.exists() or (self.path / "workspace.db").exists():
            raise TidingsError(
                FileCode.FILE_EXISTS, f"{self.path} already holds a domain or a workspace, and is left as it is."
            )
        if self.is_in_use("directory", config):
            raise TidingsError(
                FileCode.FILE_EXISTS, f"The database already has people of {config.domain}, and is left as it is."
            )
        for purpose, ring in self.keys.items():
            if not ring.path.exists():  # an interrupted run may have made it, and a key is never replaced
                ring.save([PrivateKey.generate(purpose)])
        authority, *others = (ring.held()[-1] for ring in self.keys.values())
        serial = _milliseconds()
        descriptor = Descriptor(
            domain=config.domain,
            serial=serial,
            versions=[limits.VERSION],
            authority=authority.public,
            handovers=[],
            **config.published,
            # The clock may be ahead now, and put right later.
            keys=[DomainKey(key=key.public, not_before=0, revoked=False) for key in others],
            generation=serial,
            limits=Limits(envelope_bytes=limits.ENVELOPE_BYTES, request_bytes=limits.REQUEST_BYTES),
        )
        if self._descriptor.exists():  # an interrupted run may have listed another domain as the folder's own
            self.network.remove_peer(
                Descriptor.decode(cose.parse("descriptor", self._descriptor.read_bytes()).payload).domain
            )
        with once(self.store("directory", config)) as db:
            transparency_log.begin(db, config.domain, descriptor.generation)
            dating.begin(db)
            self.continuity(config).trust_server(db)
        self.sign(descriptor, authority)
        self.save(config)  # last, since this file is what says that the domain exists

    def successor(self, **changes: object) -> Descriptor:
        """Make the next descriptor. Serials follow the clock, so that a restored folder never uses one again."""
        current = self.descriptor().fields
        return current.model_copy(update={"serial": max(current.serial + 1, _milliseconds()), **changes})

    def sign(self, descriptor: Descriptor, authority: PrivateKey) -> None:
        self.install(judge_descriptor(cose.sign("descriptor", descriptor.encode(), authority), descriptor.domain))

    def install(self, descriptor: TrustedDescriptor) -> None:
        """Write a descriptor, and the files that follow from it."""
        write_file(self._descriptor, descriptor.data, mode=0o644)
        write_file(self.well_known, descriptor.well_known().model_dump_json().encode() + b"\n", mode=0o644)
        self.network.add_peer(descriptor.domain, descriptor.fields.directory)  # for the relay's own lookups

    def invite(self, name: str, seconds: int) -> Invite:
        name, descriptor = self.name(name), self.descriptor()
        with self.directory() as db:
            secret = name_bindings.invite(db, name, dating.trusted_dates(db)[1] + seconds)
        url = descriptor.fields.directory
        return Invite(domain=descriptor.domain, url=url, authority=descriptor.authority, name=name, secret=secret)

    def summary(self) -> dict[str, Any]:
        descriptor = self.descriptor()
        return {
            "domain": descriptor.domain,
            "url": descriptor.fields.directory,
            "relay_url": descriptor.fields.relay,
            "relay": descriptor.relay_domain,
            "database": "postgresql" if self.config().database else "sqlite",
            "authority": descriptor.authority.hex(),
            "serial": descriptor.fields.serial,
            "generation": descriptor.fields.generation,
            "dir": str(self.path),
            "well_known_file": str(self.well_known),
        }

    def _read_descriptor(self, path: Path) -> TrustedDescriptor:
        domain = self.config().domain
        return judge_descriptor(path.read_bytes(), domain)


@contextmanager
def locked(path: Path, *, alone: bool) -> Iterator[None]:
    """Lock a folder, or raise `BlockingIOError` at once."""
    folder = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(folder, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)
        yield
    finally:
        os.close(folder)


def _milliseconds() -> int:
    return int(clock.exact() * 1000)
