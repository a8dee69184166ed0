"""A member's installations: the one in the home, and any in other folders, whose spools the node empties."""

import logging
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from federation import clock
from federation.core.errors import TidingsError
from federation.core.history import TrustedHistory
from federation.core.keys import PrivateKey
from federation.files import FileCode, StoredKey
from federation.service.config import NetworkFile
from federation.service.transactions import Connection
from node.home import Home
from node.installation.key_files import InstallationFile, path_of
from node.installation.spool import Spool

log = logging.getLogger(__name__)


def elsewhere(db: Connection) -> dict[bytes, Home]:
    """Return the installations in other folders, by their keys' ids."""
    return {key: Home(Path(folder)) for key, folder in db.rows("SELECT key, folder FROM installations")}


def own_key(home: Home, member: bytes) -> bytes | None:
    path = path_of(home.installation, member)
    return InstallationFile.load(path).key.key().kid if path.exists() else None


def save_key(home: Home, member: bytes, key: PrivateKey) -> None:
    InstallationFile(principal=member, key=StoredKey.of(key)).save(path_of(home.installation, member))


def folders(home: Home, db: Connection, member: bytes) -> dict[bytes | None, Path]:
    return {**{kid: place.path for kid, place in elsewhere(db).items()}, own_key(home, member): home.path}


def prepare(home: Home, db: Connection, member: bytes, folder: Path) -> PrivateKey:
    """Make a folder from which an installation can run, once its key is in the history."""
    other, key = Home(folder), PrivateKey.generate("installation")
    if folder.exists() and any(folder.iterdir()):
        raise TidingsError(FileCode.FILE_EXISTS, f"{folder} is not empty, and is left as it is. Name a new folder.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    save_key(other, member, key)
    other.bell.path.parent.mkdir(mode=0o700)
    other.bell.path.symlink_to(home.bell.path)
    with db.transaction():
        db.execute("INSERT INTO installations VALUES (?, ?, ?)", (key.kid, member, str(folder)))
    return key


def follow(home: Home, db: Connection, history: TrustedHistory, new_key: PrivateKey | None) -> None:
    """Point each installation at the history's relay, or stop it if its key is no longer listed."""
    active, relay = {key.kid for key in history.current.keys}, history.current.relay
    if new_key and not path_of(home.installation, history.principal).exists():
        save_key(home, history.principal, new_key)
    for place, path in _key_files(home, db, history.principal):
        file = InstallationFile.load(path)
        if new_key and place is home:
            file.key = StoredKey.of(new_key)
        if file.relay and file.relay != relay:
            file.left[file.relay] = clock.now()
        file.home, file.relay, file.stopped = history.home, relay, file.key.key().kid not in active
        if place is not home:
            _share_network(home, place)
        file.save(path)


async def halt(home: Home, db: Connection, member: bytes) -> None:
    """Stop the member's installations. When it returns, nothing more enters any of their spools."""
    for place, path in _key_files(home, db, member):
        InstallationFile.load(path).model_copy(update={"stopped": True}).save(path)
        with closing(Spool(place.installation)) as spool:
            await spool.db.write(lambda _: None)  # a collector that saw the file before is storing under this lock


async def gather(db: Connection, spool: Spool) -> bool:
    """Move what other installations have collected into the node's spool. False if one could not be reached."""
    reached = True
    for place in elsewhere(db).values():
        try:
            if place.installation.is_dir():
                with closing(Spool(place.installation)) as other:
                    reached &= await spool.take_over(other)
            else:
                reached = False
        except (TidingsError, OSError) as error:
            log.warning("The spool in %s cannot be read: %s", place.path, error)
            reached = False
    return reached


def _key_files(home: Home, db: Connection, member: bytes) -> Iterator[tuple[Home, Path]]:
    for place in (home, *elsewhere(db).values()):
        with suppress(PermissionError):
            if (path := path_of(place.installation, member)).exists():
                yield place, path


def _share_network(home: Home, place: Home) -> None:
    ours, theirs = NetworkFile(home.path), NetworkFile(place.path)
    config = theirs.read() if theirs.path.exists() else ours.read().model_copy(update={"ca_file": ours().ca_file})
    config.peers = {**ours.read().peers, **config.peers}
    config.save(theirs.path)


def forget(db: Connection, history: TrustedHistory | None = None) -> None:
    """Forget those in other folders whose keys the history has revoked, or all of them."""
    for key in elsewhere(db):
        if history is None or (history.knows(key) and key not in [each.kid for each in history.current.keys]):
            db.execute("DELETE FROM installations WHERE key = ?", (key,))
