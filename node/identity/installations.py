"""A member's installations: the one in the home, and any in other folders, whose spools the node empties."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path

from federation import clock
from federation.core.errors import TidingsError
from federation.core.history import TrustedHistory
from federation.core.keys import PrivateKey
from federation.core.turns import Turn
from federation.files import FileCode, StoredKey
from federation.service.config import NetworkFile
from federation.service.transactions import Connection
from node.access import member_states
from node.home import Home
from node.installation import turn_files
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


async def halt(home: Home, db: Connection, member: bytes, *, elsewhere_too: bool = True) -> None:
    """Stop the member's installations. When it returns, nothing more enters any of their spools.

    A copy of the home leaves those in other folders alone, since they may be serving the home that it was copied from.
    """
    await _halt(each for each in _key_files(home, db, member) if elsewhere_too or each[0] is home)


async def halt_elsewhere(home: Home, db: Connection, member: bytes) -> None:
    """Stop the member's installations in other folders, which a leaver may have been given."""
    await _halt(each for each in _key_files(home, db, member) if each[0] is not home)


async def _halt(key_files: Iterable[tuple[Home, Path]]) -> None:
    for place, path in key_files:
        InstallationFile.load(path).model_copy(update={"stopped": True}).save(path)
        with closing(Spool(place.installation)) as spool:
            await spool.db.write(lambda _: None)  # a collector that saw the file before is storing under this lock


def note_turn(home: Home, db: Connection, member: bytes, turn: Turn) -> None:
    """Tell the member's installations of a turn, before the relay can show it to them."""
    for place, _ in _key_files(home, db, member):
        turn_files.advance(place.installation, member, turn)


async def gather(db: Connection, spool: Spool) -> bool:
    """Move what other installations have collected into the node's spool. False if one could not be reached."""
    reached = True
    for place in elsewhere(db).values():
        try:
            if place.installation.is_dir() and not _serves_another_copy(db, place):
                with closing(Spool(place.installation)) as other:
                    reached &= await spool.take_over(other)
            else:
                reached = False
        except (TidingsError, OSError) as error:
            log.warning("The spool in %s cannot be read: %s", place.path, error)
            reached = False
    return reached


def _serves_another_copy(db: Connection, place: Home) -> bool:
    """Say whether this home is stopped by another copy, or another has told that installation of a later turn."""
    member = db.execute("SELECT member FROM installations WHERE folder = ? LIMIT 1", (str(place.path),)).get
    # The file is read first, since our own turns are in the table before they are in the file.
    told, ours = turn_files.read(place.installation, member), last_turn(db, member)
    is_ahead = told is not None and (ours is None or told.is_after(ours))
    return is_ahead or member_states.why_stopped(db, member) is not None


def last_turn(db: Connection, member: bytes) -> Turn | None:
    """Return the latest turn that this home has claimed in the member's name."""
    id_ = db.execute("SELECT id FROM turns WHERE member = ?", (member,)).get
    return Turn.from_id(id_) if id_ else None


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
