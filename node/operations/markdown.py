"""Operations on folders of Markdown. They name files of this machine, so they are for the home's owner."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from federation.core.errors import TidingsError
from node.errors import NodeCode
from node.markdown import adopting, exporting
from node.markdown.adopting import Adopt, Map, Review, Reviewed, Stock, SyncFolder
from node.markdown.exporting import ExportMarkdown, Files
from node.operations.context import Context
from node.operations.registry import operation


@operation("folder_map", "person-only", owner=True, writes=False)
def folder_map(context: Context, request: Map) -> Stock:
    """Take stock of a folder of Markdown: what would come in and as what, what stays out, and what is broken."""
    return adopting.take_stock(context, request)


@operation("folder_adopt", "person-only", owner=True)
def folder_adopt(context: Context, request: Adopt) -> Stock:
    """Preview or, with `apply`, make a record of each file, and bind the two. No file is moved or rewritten."""
    with _alone(context) if request.apply else nullcontext():
        return adopting.adopt(context, request)


@operation("folder_sync", "person-only", owner=True)
def folder_sync(context: Context, request: SyncFolder) -> Stock:
    """Bring an adopted folder and its records into step. What changed on both sides is left as it is on both."""
    with _alone(context):
        return adopting.sync(context, request)


@operation("folder_forget", "person-only", owner=True)
def folder_forget(context: Context, request: Map) -> Stock:
    """End a folder's bindings. Its files and its records stay, and to adopt it again makes new records."""
    with _alone(context):
        return adopting.forget(context, request)


@operation("review", "person-only", owner=True, writes=False)
def review(context: Context, request: Review) -> Reviewed:
    """Report broken links, schema faults, orphans, oversized indexes, conflicts, missing files and records at risk."""
    return adopting.review(context, request)


@operation("export_markdown", "person-only", owner=True, writes=False)
def export_markdown(context: Context, request: ExportMarkdown) -> Files:
    """Write each live record that you can see as a Markdown file, with its facets, links and warnings."""
    return exporting.export(context, request)


@contextmanager
def _alone(context: Context) -> Iterator[None]:
    with context.home.folder_lock.attempt() as taken:
        if not taken:
            raise TidingsError(NodeCode.ALREADY_RUNNING, "Another command is adopting or syncing a folder.")
        yield
