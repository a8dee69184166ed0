"""Alarms, and the proof that comes with some."""

from pathlib import Path

from federation.files import write_file
from node.attention import alarms
from node.errors import not_found
from node.fields import Input, LocalPath, Output, Paging, ShownAlarm
from node.operations.context import Context
from node.operations.registry import operation


class ByNumber(Input):
    id: int


class Save(ByNumber):
    file: LocalPath


class Alarms(Output):
    items: list[ShownAlarm]
    next: str | None


class Saved(Output):
    file: Path


@operation("alarms_list", "person-only", writes=False)
def alarms_list(context: Context, request: Paging) -> Alarms:
    """Every alarm, cleared or not, the newest first."""
    page, cursor = request.cut(
        alarms.page(context.db, context.alarms_for, request.before, request.limit + 1), lambda alarm: alarm.id
    )
    return Alarms(items=[ShownAlarm(**vars(alarm)) for alarm in page], next=cursor)


@operation("alarms_save", "person-only")
def alarms_save(context: Context, request: Save) -> Saved:
    """Write an alarm's proof to a file that anyone can check. It holds only what the directory signed."""
    _find(context, request.id)
    if (proof := alarms.proof(context.db, request.id)) is None:
        raise not_found(f"Alarm {request.id} has no proof.")
    write_file(request.file, proof, mode=0o644, replace=False)
    return Saved(file=request.file)


@operation("alarms_clear", "person-only")
def alarms_clear(context: Context, request: ByNumber) -> ShownAlarm:
    """Say that you have seen an alarm. It stays in the list, with its proof."""
    with context.db.transaction():
        alarms.clear(context.db, _find(context, request.id).id)
    return ShownAlarm(**vars(_find(context, request.id)))


def _find(context: Context, id_: int) -> alarms.Alarm:
    if not 0 < id_ < 2**63 or (alarm := alarms.by_id(context.db, context.alarms_for, id_)) is None:
        raise not_found(f"There is no alarm {id_}. See `tidings alarms list`.")
    return alarm
