"""The page on which an administrator makes a disclosure, which the browser then downloads as one ZIP file."""

import base64
import io
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from zipfile import ZIP_DEFLATED, ZipFile

from starlette.responses import Response, StreamingResponse

from node.api import disclosure_folder
from node.api.file_transfer import Call
from node.errors import denied, not_found
from node.web.visit import Done, Screen, Visit, action, page


class _Outflow(io.BytesIO):
    """It cannot seek, so a ZIP file is written to it in one pass, and can be taken from it meanwhile."""

    def tell(self) -> int:
        raise io.UnsupportedOperation

    def take(self) -> bytes:
        data = self.getvalue()
        self.truncate(self.seek(0))
        return data


@page("/company/disclosure")
def disclosure(visit: Visit) -> Screen:
    if not visit.is_administrator:
        raise denied("A disclosure is for an administrator.")
    return Screen("disclosure", {"is_admin": True})


@action
def disclose(visit: Visit) -> Done:
    begun = visit.call("disclose", **visit.fields("correspondent", "member", "folder", "since", "until", "reason"))
    link = f"/company/disclosure/{begun['id']}/{begun['parts']}"
    said = " ".join([f"The disclosure is logged: {begun['selection']}.", *begun["cautions"]])
    return Done(said, secret={"link": link, "counts": begun["counts"]})


@page("/company/disclosure/{id:number}/{parts:number}")
def download(visit: Visit, id_: int, parts: int) -> Response:
    if visit.maybe("disclosure_part", id=id_, part=parts + 1):
        raise not_found("That link is not whole. Make the disclosure again.")
    pieces = _zipped(visit.call_alone, id_, parts)
    headers = {"Content-Disposition": f'attachment; filename="disclosure-{id_}.zip"'}
    return StreamingResponse(chain([next(pieces)], pieces), 200, headers, "application/zip")  # a refusal comes first


def _zipped(call: Call, id_: int, parts: int) -> Iterator[bytes]:
    """Yield the file as it is made. Each part adds to the lists at the top of the folder, so those come last."""
    out, lists = _Outflow(), defaultdict[str, list[str]](list)
    with ZipFile(out, "w", ZIP_DEFLATED) as archive:
        for number in range(parts + 1):
            for path, pieces in disclosure_folder.additions(call, id_, number):
                if "/" not in path:
                    lists[path] += pieces
                    continue
                with archive.open(path, "w") as file:
                    for piece in pieces:
                        file.write(base64.b64decode(piece))
                        yield out.take()
            yield out.take()
        for path, added in lists.items():
            archive.writestr(path, b"".join(map(base64.b64decode, added)))
    yield out.take()
