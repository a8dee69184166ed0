"""An auditor's way in. It reads one file, and needs no workspace and no network."""

from pathlib import Path
from typing import Any

from node.chain import chain_file
from node.fields import moment


def verify_chain(path: str | Path) -> dict[str, Any]:
    """Check a chain, and return what `tidings verify FILE --json` prints. If it fails, the error names the record."""
    audit = chain_file.read(Path(path))
    items = [
        {
            **line.model_dump(include={"id", "kind", "author", "agent", "external", "freshness", "at_risk", "suspect"}),
            **line.model_dump(include={"links", "approvals", "reaffirmed"}),
            **line.model_dump(include={"confirmed", "silent", "lost_by_author", "state_disputed"}),
            "from": line.by,
            "title": line.revisions[-1].title if line.revisions else "",
            "signed_by": "author"
            if line.author == audit.exporter.principal or (line.external and not line.erased)
            else "exporter",
        }
        for line in audit.lines
    ]
    return {
        "ok": True,
        "id": items[0]["id"],
        "time": moment(audit.time),
        "exporter": vars(audit.exporter),
        "signers": [vars(each) for each in audit.signers],
        "signatures": audit.signatures,
        "receipts": audit.receipts,
        "items": items,
    }
