"""Alarms, and the proof that comes with some."""

from pathlib import Path

from federation.core.errors import TidingsError
from federation.files import write_file
from federation.service.sqlite import transaction
from node.errors import NodeCode
from node.attention import alarms
from node.fields import Alarm
from node.fields import Input
from node.fields import Output
from node.fields import Paging
from node.fields import Place
from node.operations.registry import Context, operation


class ByNumber(Input):
    id: int


class Save(ByNumber):
    file: Place


class Alarms(Output):
    items: list[Alarm]
    next: str | None


class Saved(Output):
    file: Path


@operation("alarms_list", "person-only", writes=False)
def alarms_list(context: Context, request: Paging) -> Alarms:
    """Every alarm, cleared or not, the newest first."""
    page, cursor = request.cut(
        alarms.page(context.db, context.alarms_for, request.before, request.limit + 1), lambda alarm: alarm.id
    )
    return Alarms(items=[Alarm(**vars(alarm)) for alarm in page], next=cursor)


@operation("alarms_save", "person-only")
def alarms_save(context: Context, request: Save) -> Saved:
    """Write an alarm's proof to a file that anyone can check. It holds only what the directory signed."""
    _find(context, request.id)
    if (proof := alarms.proof(context.db, request.id)) is None:
        raise TidingsError(NodeCode.NOT_FOUND, f"Alarm {request.id} has no proof.")
    write_file(request.file, proof, mode=0o644, replace=False)
    return Saved(file=request.file)


@operation("alarms_clear", "person-only")
def alarms_clear(context: Context, request: ByNumber) -> Alarm:
    """Say that you have seen an alarm. It stays in the list, with its proof."""
    with transaction(context.db):
        alarms.clear(context.db, _find(context, request.id).id)
    return Alarm(**vars(_find(context, request.id)))


def _find(context: Context, id_: int) -> alarms.Alarm:
    if not 0 < id_ < 2**63 or (alarm := alarms.by_id(context.db, context.alarms_for, id_)) is None:
        raise TidingsError(NodeCode.NOT_FOUND, f"There is no alarm {id_}. See `tidings alarms list`.")
    return alarm
