"""Moving a domain's databases: into a backup, out of one, and from one engine to another.

A backup is a package: a manifest with the folder's small files, and then each role's rows as an SQLite file.
"""

import io
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from pydantic import Field

from directory import name_bindings, transparency_log
from federation import clock
from federation.core.errors import TidingsError
from federation.core.keys import PrivateKey
from federation.files import DRAFT, FileCode, Numbered, SecretFile, drafting, write_file
from federation.service.running import run
from federation.service.sql import copy, once
from federation.service.sql_pins import Passing, SqlPins
from federation.service.sqlite_store import Sqlite
from node.custody import package
from relay import beacons
from tidings.domain.domain_file import ROLES, DomainConfig, Role
from tidings.domain.folder import SCHEMAS, DomainFolder, locked

_STAGE = f"{DRAFT}stage-"
_SETTINGS = "domain.toml"
_PUBLIC = ("network.toml", "descriptor.cose", "well-known.json")
_FILES = (
    "authority.key",
    "directory/attestation.key",
    "directory/witness.key",
    "relay/receipt.key",
    "directory/former/*.cose",
    *_PUBLIC,
    _SETTINGS,
)


class _Manifest(Numbered):
    KIND = "domain backup"
    time: int
    files: dict[Annotated[str, Field(pattern=r"^([a-z]+/)*[\w-]+\.[a-z]+$")], bytes]


def back_up(folder: DomainFolder, file: Path, passphrase: Callable[[], str], *, replace: bool) -> dict[str, Any]:
    config = folder.config()
    if not file.parent.is_dir():
        raise TidingsError(FileCode.FILE_MISSING, f"The folder {file.parent} does not exist.")
    package.require_room(file, replace=replace)
    secret = passphrase()
    _require_sound(folder, config)
    with _scratch(folder) as copies, ExitStack() as stack:
        rows = sum(copy(folder.store(role), copies[role]) for role in ROLES)
        files = {
            str(path.relative_to(folder.path)): path.read_bytes() for each in _FILES for path in folder.path.glob(each)
        }
        manifest = _Manifest(time=clock.now(), files=files)
        parts = [stack.enter_context(copies[role].path.open("rb")) for role in ROLES]
        with drafting(file, replace=replace) as target:
            package.write(target, secret, [io.BytesIO(manifest.encode()), *parts])
    return {"domain": config.domain, "file": str(file), "rows": rows, "has_authority": "authority.key" in files}


def restore(
    folder: DomainFolder,
    backup: package.Package,
    roles: Sequence[Role],
    database: str | None,
    authority: Path | None,
    *,
    replace: bool,
) -> dict[str, Any]:
    """Restore those roles. A folder that has the domain keeps its own keys and settings, which are the newer."""
    manifest = _manifest(backup)
    folder.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    with folder.held(alone=True), _scratch(folder) as copies, ExitStack() as stack:
        unpacked = DomainFolder(copies["directory"].path.parent / "folder")
        for name, data in manifest.files.items():
            write_file(unpacked.path / name, data)
        current = folder if folder.exists else unpacked
        before = current.config()
        config = before.but(database=database) if database else before
        if not folder.exists and before.database and not database:
            raise TidingsError(
                FileCode.CONFIG_INVALID,
                "The backup was made from PostgreSQL, which may still be in service. "
                "Say where to restore it, with --database URL or --database sqlite.",
            )
        if folder.exists and config != before and len(roles) < len(ROLES):
            raise TidingsError(
                FileCode.CONFIG_INVALID,
                "With --only, the other role would be left behind. "
                "Restore first, and then run `tidings domain migrate`.",
            )
        _require_place(folder, unpacked, config, roles, replace=replace)
        key = _authority(current, authority or unpacked.keys["authority"].path) if "directory" in roles else None
        stores = {role: folder.store(role, config) for role in roles}
        for store in stores.values():
            stack.enter_context(store.alone())
        with ExitStack() as files:
            backup.extract([files.enter_context(drafting(copies[role].path)) for role in ROLES])
        descriptor = current.successor()
        # The log is shorter than the one that was signed, so it must never be served under that one's generation.
        with once(copies["directory"]) as db:
            transparency_log.begin(db, config.domain, descriptor.serial)
            name_bindings.await_lost(db, clock.now())
        with once(copies["relay"]) as db:
            beacons.forget_all(db)
        run(SqlPins(Passing(copies["relay"])).pin_descriptor(current.descriptor()))  # the authority key may be newer
        for role, store in stores.items():
            if isinstance(store, Sqlite):
                copies[role].replace(store)
            else:
                copy(copies[role], store)
        if "directory" in roles:
            _trust_server(folder, config)
        for name, data in manifest.files.items() if current is unpacked else ():
            if name != _SETTINGS:
                write_file(folder.path / name, data, mode=0o644 if name in _PUBLIC else 0o600)
        if key:
            folder.sign(descriptor.model_copy(update={"generation": descriptor.serial}), key)
        current.save(config)
        if current is unpacked:  # last, since this file is what says that the domain exists
            write_file(folder.path / _SETTINGS, (unpacked.path / _SETTINGS).read_bytes())
        elif config != before:
            # It may be gone, or be the new one under another URL, which is held already.
            with suppress(TidingsError), folder.store("relay", before).alone():
                _retire(folder, before)
    return folder.summary() | {"restored": list(roles), "backed_up": manifest.time}


class _Migration(SecretFile):
    """Written before any row is copied, and removed last, so that the same command finishes an interrupted run."""

    KIND = "domain migration"
    source: str | None
    target: str | None


def migrate(folder: DomainFolder, database: str, *, replace: bool) -> dict[str, Any]:
    before, note, rows = folder.config(), folder.path / "migration.json", 0
    after = before.but(database=database)
    begun = _Migration.load(note) if note.exists() else None
    if begun and begun.target != after.database:
        begun = None
    if after == before and not begun:
        raise TidingsError(FileCode.CONFIG_INVALID, "The domain is in that database already.")
    old = before.but(database=begun.source) if begun and after == before else before
    with folder.held(alone=True), ExitStack() as stack:
        _require_sound(folder, before)
        for role in ROLES:
            stack.enter_context(folder.store(role, old).alone())
        if after != before:
            with once(folder.store("directory", before), writing=False) as db:
                folder.notary().log(db)  # a copy must not make a log that may lack entries look whole
            for role in ROLES:
                stack.enter_context(folder.store(role, after).alone())
            if not (replace or begun) and any(folder.is_in_use(role, after) for role in ROLES):
                raise TidingsError(
                    FileCode.FILE_EXISTS,
                    f"That database has rows of {after.domain}. To write over them, add --replace.",
                )
            _Migration(source=before.database, target=after.database).save(note)
            rows = sum(copy(folder.store(role, before), folder.store(role, after)) for role in ROLES)
            _trust_server(folder, after)
            folder.revise(database=after.database)
        _retire(folder, old)
        note.unlink()
    return folder.summary() | {"rows": rows}


def _trust_server(folder: DomainFolder, config: DomainConfig) -> None:
    """Note that the directory's rows, which have just been copied, are whole where they now are."""
    with once(folder.store("directory", config)) as db:
        folder.continuity(config).trust_server(db)


def _retire(folder: DomainFolder, old: DomainConfig) -> None:
    """Mark a database so that no daemon serves from it: its log would be a rollback, and it would lose mail."""
    for role in ROLES:
        with closing(folder.store(role, old).open()) as session, session.writing() as db:  # it may be retired already
            db.execute("INSERT INTO retired VALUES (1) ON CONFLICT DO NOTHING")


def _require_sound(folder: DomainFolder, config: DomainConfig) -> None:
    """Refuse a database that was lost. It opens as an empty one, and must not replace a good copy."""
    with once(folder.store("directory", config), writing=False) as db:
        transparency_log.Log(db).require(folder.descriptor().fields.generation)


def _authority(folder: DomainFolder, elsewhere: Path) -> PrivateKey:
    try:
        return folder.authority(elsewhere)
    except TidingsError as error:
        if error.code != FileCode.FILE_MISSING:
            raise
        raise TidingsError(
            error.code,
            f"A restore signs a descriptor with the authority key {folder.descriptor().authority.hex()}, "
            "and no file that was given has it. "
            "Name that key's file with --authority-key FILE.",
        ) from None


def _manifest(backup: package.Package) -> _Manifest:
    try:
        return _Manifest.decode(backup.first, backup.path)
    except TidingsError as error:
        if error.code != FileCode.FILE_FOREIGN:
            raise
        raise TidingsError(
            FileCode.FILE_FOREIGN, f"{backup.path} is not a domain's backup. For a workspace's, use `tidings restore`."
        ) from None


def _require_place(
    folder: DomainFolder, unpacked: DomainFolder, config: DomainConfig, roles: Sequence[Role], *, replace: bool
) -> None:
    is_other = folder.exists and unpacked.descriptor().domain != config.domain
    if is_other or (folder.path / "workspace.db").exists():
        raise TidingsError(
            FileCode.FILE_EXISTS, f"{folder.path} holds another domain or a workspace, and is left as it is."
        )
    if not replace and (folder.exists or any(folder.is_in_use(role, config) for role in roles)):
        raise TidingsError(
            FileCode.FILE_EXISTS,
            f"{config.domain} has a database already, which may be newer than the backup. "
            "To write over it, add --replace.",
        )


@contextmanager
def _scratch(folder: DomainFolder) -> Iterator[dict[Role, Sqlite]]:
    """Give a scratch database beside each role's own, so that it can be renamed into place."""
    with ExitStack() as stack:
        copies = {}
        for role in ROLES:
            within = folder.path / role
            within.mkdir(mode=0o700, exist_ok=True)
            for left in within.glob(f"{_STAGE}*"):  # by a run that was killed
                with suppress(OSError), locked(left, alone=True):
                    shutil.rmtree(left)
            stage = Path(stack.enter_context(TemporaryDirectory(dir=within, prefix=_STAGE)))
            stack.enter_context(locked(stage, alone=True))
            copies[role] = Sqlite(stage / f"{role}.db", SCHEMAS[role], staged=True)
        yield copies
