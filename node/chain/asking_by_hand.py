"""Asks, without waiting for their turn, about the foreign records behind a record."""

from pydantic import Field

from federation import clock
from node.chain import walks
from node.fields import Input, Page, Text
from node.mail import correspondents
from node.mail.standing import asking, last_word
from node.mail.standing.last_word import FromSender
from node.records.call_context import CallContext
from node.records.items import Item

RECORDS = 1000


class Confirm(Input):
    id: Text


class Inquired(FromSender, Item):
    asked: bool = Field(description="False if its sender is `blocked` or `lacks` `inquiry`, or no recipient is active.")
    blocked: bool = Field(description="Its sender is blocked.")


def confirm(context: CallContext, request: Confirm) -> Page[Inquired]:
    with context.changing():
        db, reader, routes = context.db, context.reader(), {}
        walk = walks.behind(reader, reader.find(request.id), RECORDS)
        foreign = [each.record for each in walk.reached if each.record.external and not each.record.is_gone]
        told = {record.num: last_word.told(reader, record) for record in foreign}
        for record in foreign:
            for member in told[record.num]:
                asking.ask_soon(db, member, record.id)
                routes[member, record.author] = correspondents.as_last_seen(db, member, record.author)
        asked = {key for key, author in routes.items() if asking.ask(db, key[0], author, clock.now())}
        blocked = {key for key, author in routes.items() if asking.is_blocked(db, key[0], author)}
        items = [
            Inquired.of(
                record,
                **last_word.from_sender(reader, record),
                asked=any((member, record.author) in asked for member in told[record.num]),
                blocked=any((member, record.author) in blocked for member in told[record.num]),
            )
            for record in foreign
        ]
    return Page(items=items)
