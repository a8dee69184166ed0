"""Changing records, as one caller. Each method checks first and then appends one event, in the caller's transaction."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import apsw

from federation.core.errors import TidingsError
from federation.core.ids import cid, cid_range, digest, record_id
from federation.service.sql import rows
from node.errors import NodeCode
from node.records import comparing
from node.records import record_content
from node.mail import expectations
from node.store import attachments
from node.store import events
from node.records import timeline
from node.access.folder_policies import at_least
from node.records.record_content import Content
from node.records.record_events import Cause
from node.records.record_events import Claimed
from node.records.record_events import Created
from node.records.record_events import Erased
from node.records.record_events import Linked
from node.records.record_events import NewLink
from node.records.record_events import Reaffirmed
from node.records.record_events import Reliance
from node.records.record_events import Revised
from node.records.record_events import Shape
from node.records.record_events import Shelved
from node.records.record_events import Unchanged
from node.records.reader import Reader
from node.records.reader import Record
from node.records.projection import TOP
from node.records.vocabulary import FOLDER
from node.records.vocabulary import RULE
from node.records.vocabulary import SEALED_KINDS
from node.records.vocabulary import Level


@dataclass(frozen=True)
class Outcome:
    id: bytes
    version: bytes
    before: int
    seq: int


def denied(why: str) -> TidingsError:
    return TidingsError(NodeCode.DENIED, why)


def key_name(key: str | None) -> bytes | None:
    return digest(key.encode()) if key else None


def keyed(db: apsw.Connection, cause: Cause, key: str | None) -> tuple[int, int, bytes | None] | None:
    """The change that the caller made under that key: its sequence number, its record and its note."""
    sql = (
        "SELECT seq, num, note FROM changes "
        "WHERE seq = (SELECT seq FROM idempotency WHERE actor = ? AND agent = ? AND key = ?)"
    )
    return db.execute(sql, (cause.actor, cause.agent or "", key_name(key))).get if key else None


@dataclass
class Writer:
    reader: Reader
    cause: Cause
    reason: str | None = None
    key: str | None = None
    request: bytes | None = field(default=None, repr=False)
    """The digest of what is asked for under the key."""

    def earlier(self) -> Outcome | None:
        """The first result, if the key has been used for this same request."""
        db = self.reader.db
        if (row := keyed(db, self.cause, self.key)) is None:
            return None
        seq, num, name = row
        record, note = self.reader.as_of(seq).by_num(num), events.get_note(db, name)
        if record is None or note is None or note.request != self.request:
            raise TidingsError(NodeCode.KEY_CONFLICT, "That key was used for another request. Use a new key.")
        return Outcome(record.id, record.version, seq - 1, seq)

    def create(self, said: Content, shape: Shape, links: list[tuple[str, Record]], **more: Any) -> Outcome:
        """Whether the caller may write in the folder is for `place` to say. `more` is of the event."""
        for relation, target in links:
            self._check_link(None, relation, target)
        salt = os.urandom(16)
        event = Created(
            **self._common(record_id(self.cause.actor, salt)),
            content=events.put(self.reader.db, said.encode()),
            shape=shape,
            links=[NewLink(relation=relation, target=target.id) for relation, target in links],
            salt=salt,
            **more,
        )
        seq = events.record(self.reader.db, event, said)
        return Outcome(event.record, event.content, seq - 1, seq)

    def place(self, folder: Record | None) -> bytes | None:
        """The id of a folder that the caller may write in. None is the top."""
        if folder and folder.status in ("deleted", "erased"):
            raise frozen(folder)
        if not self.reader.access.allows(folder.num if folder else TOP, "edit"):
            where = f"the folder {folder.title!r}" if folder else "the top folder"
            raise denied(f"You may not write in {where}. Name another folder, or ask someone who manages it.")
        return folder.id if folder else None

    def revise(
        self,
        record: Record,
        action: Literal["edited", "retyped", "archived", "unarchived", "deleted", "handed_over"],
        said: Content | None = None,
        *,
        minor: bool = False,
        relies_on: Sequence[Reliance] = (),
        **changes: Any,
    ) -> Outcome:
        shape = Shape.model_validate(vars(record.shape) | changes)
        if said is None and shape == record.shape and not relies_on:
            return self.unchanged(record)
        name = events.put(self.reader.db, said.encode()) if said else None
        event = Revised(
            **self._common(record.id), action=action, content=name, shape=shape, minor=minor, relies_on=list(relies_on)
        )
        return self._outcome(record, events.record(self.reader.db, event, said))

    def require(self, record: Record, level: Level = "edit") -> None:
        if not at_least(self.reader.level(record), level):
            raise denied(f"You need {level} on {cid(record.id)} for that, and have only {self.reader.level(record)}.")
        if record.status in ("deleted", "erased"):
            raise frozen(record)
        if self.cause.agent and level != "view" and record.kind == RULE and not (record.agent or record.external):
            raise denied("A person's rule instructs agents, so no agent can change it. Use `suggest`.")

    def require_own_words(self, record: Record) -> None:
        """That the record is one whose content and links can change at all."""
        self.require(record)
        if record.external:
            raise TidingsError(NodeCode.SEALED, "A record from outside is read-only: only its sender can correct it.")
        if record.type == "Message" or record.kind in SEALED_KINDS:
            raise TidingsError(
                NodeCode.SEALED, f"A {record.kind} is sealed when it is made. Write a new one in its place."
            )

    def require_unserved(self, record: Record) -> None:
        if expectations.has_served(self.reader.unrestricted(), record):
            raise TidingsError(
                NodeCode.SEALED, "A decision that has answered a request is corrected only by one that supersedes it."
            )

    def require_version(self, record: Record, expected: str | None) -> None:
        low, high = cid_range(expected or "b") or (b"\1", b"")
        if low <= record.version <= high and (expected is None or len(expected.strip()) > len("bafyreia")):
            return
        what = "It has never had that version."
        if len(found := timeline.seq_of_version(self.reader, record, low, high)) == 1:
            before = self.reader.as_of(found[0]).find(cid(record.id))
            [last] = timeline.happenings(self.reader, "c.seq = :seq", seq=record.seq)
            changed = ", ".join(comparing.fields(self.reader, before, record)) or "nothing that you can see"
            what = f"Since then, this has changed: {changed}. The last change was by {last.agent or last.actor}."
        raise TidingsError(
            NodeCode.VERSION_CONFLICT,
            f"{cid(record.id)} is at version {cid(record.version)}. {what} Nothing was written: read it again.",
        )

    def require_move(self, record: Record, to: Record | None) -> None:
        """Moving a record under another policy changes who sees it, so that takes more than `edit`."""
        access, target = self.reader.access, to.num if to else TOP
        if record.kind == FOLDER and target in access.tree.below(record.num):
            raise TidingsError(NodeCode.INPUT_INVALID, "A folder cannot be moved into itself.")
        if record.kind == FOLDER and self.cause.agent:
            within = json.dumps(access.tree.below(record.num))
            where = "r.scope IN (SELECT value FROM json_each(:within)) AND v.kind = :rule AND r.agent IS NULL LIMIT 1"
            if self.reader.select(where, within=within, rule=RULE):
                raise denied("It has a person's rule in it, and moving it would change which agents that instructs.")
        if record.kind == FOLDER and access.tree.governed[record.num].by == record.num:
            is_same_policy = False
        else:
            is_same_policy = (
                record.scope is not None and access.tree.governed[record.scope].by == access.tree.governed[target].by
            )
        is_own = record.author == self.cause.actor and not record.external and record.kind != FOLDER
        if self.cause.agent:
            from_scratch = record.scope in access.tree.below(access.tree.nums[access.scratch or b""])
            allowed = is_same_policy or (
                from_scratch and is_own and record.agent == self.cause.agent and record.type != "Message"
            )
        else:
            allowed = is_same_policy or is_own or self.reader.level(record) == "manage"
        if not allowed:
            raise denied("That would change who can see it, which is for its author or a person who manages it.")

    def link(self, source: Record, relation: str, target: Record, *, present: bool) -> Outcome:
        is_undoing = relation == "supersedes" and not present and source.status in ("deleted", "erased")
        if not is_undoing or source.type == "Message":  # a tombstone must not keep another record superseded for good
            self.require_own_words(source)
        is_there = any(link.other.num == target.num for link in self.reader.linked_from(source, (relation,)))
        version = target.version if present and relation == "relies_on" else None
        if is_there == present and (version is None or (relation, target.id, version) in self.reader.reliances(source)):
            return self.unchanged(source)
        if not present:
            self._check_unlink(source, relation, target)
        self._check_link(source if present else None, relation, target)
        type_: Literal["record.linked", "record.unlinked"] = "record.linked" if present else "record.unlinked"
        event = Linked(**self._common(source.id), type=type_, relation=relation, target=target.id, version=version)
        return self._outcome(source, events.record(self.reader.db, event))

    def shelve(self, record: Record, *, present: bool) -> Outcome:
        if self.reader.is_shelved(record) == present:
            return self.unchanged(record)
        event = Shelved(**self._common(record.id), type="message.shelved" if present else "message.unshelved")
        return self._outcome(record, events.record(self.reader.db, event))

    def reaffirm(self, record: Record, relies_on: list[Reliance]) -> Outcome:
        if not record.at_risk and not relies_on:
            return self.unchanged(record)
        return self._outcome(
            record, events.record(self.reader.db, Reaffirmed(**self._common(record.id), relies_on=relies_on))
        )

    def claim(self, record: Record, until: int | None) -> Outcome:
        return self._outcome(record, events.record(self.reader.db, Claimed(**self._common(record.id), until=until)))

    def erase(self, record: Record) -> Outcome:
        """The index keeps deleted words until it is rewritten, which takes time in proportion to the workspace."""
        db = self.reader.db
        if record.status == "erased":
            return self.unchanged(record)
        message = self.reader.message(record) if record.type == "Message" else None
        sql = (
            "SELECT content FROM revisions WHERE num = ?1 UNION SELECT note FROM changes WHERE num = ?1 "
            "UNION SELECT unit FROM signed WHERE num = ?1"
        )
        for (name,) in rows(db, sql, (record.num,)):
            events.destroy(db, name)
        seq = events.record(db, Erased(**self._common(record.id), remains=record_content.remains(message) if message else None))
        for attachment in (message.attachments if message else None) or ():
            attachments.erase(db, record.author, attachment)
        db.execute("INSERT INTO search (search) VALUES ('optimize')")
        return self._outcome(record, seq)

    def _check_unlink(self, source: Record, relation: str, target: Record) -> None:
        if relation == "relies_on":
            raise TidingsError(NodeCode.SEALED, "What a record relied on is sealed into it. `reaffirm` clears a mark.")
        if relation == "supersedes" and self.reader.audience(target):
            raise TidingsError(
                NodeCode.SEALED, "Those who were sent it have been told that it is superseded. Write a new one."
            )
        if relation == "supersedes" or target.expect:
            self.require_unserved(source)

    def _check_link(self, source: Record | None, relation: str, target: Record) -> None:
        if source and source.num == target.num:
            raise TidingsError(NodeCode.INPUT_INVALID, "A record cannot be linked to itself.")
        if relation != "supersedes":
            return
        self.require_own_words(target)
        behind, seen = [target], {target.num}
        for each in behind if source else ():
            for link in self.reader.linked_from(each, ("supersedes",)):
                if source and link.other.num == source.num:
                    raise TidingsError(
                        NodeCode.INPUT_INVALID, "That record supersedes this one, so both would be out of date."
                    )
                if link.other.num not in seen:
                    seen.add(link.other.num)
                    behind.append(link.other)

    def _common(self, record: bytes) -> dict[str, Any]:
        note = events.put_note(self.reader.db, self.reason, self.request if self.key else None)
        return {"cause": self.cause, "record": record, "note": note, "key": key_name(self.key)}

    def _outcome(self, record: Record, seq: int) -> Outcome:
        sql = "SELECT version FROM revisions WHERE num = ? ORDER BY seq DESC LIMIT 1"
        return Outcome(record.id, self.reader.db.execute(sql, (record.num,)).get, seq - 1, seq)

    def unchanged(self, record: Record) -> Outcome:
        if self.key:
            return self._outcome(record, events.record(self.reader.db, Unchanged(**self._common(record.id))))
        return Outcome(record.id, record.version, self.reader.at, self.reader.at)


def frozen(record: Record) -> TidingsError:
    return TidingsError(NodeCode.SEALED, f"{cid(record.id)} was {record.status}, and cannot be changed or written in.")
