"""Which body each operation of a directory or a relay takes, and which it answers with."""

from typing import Any

from federation.core import cbor, frames, requests
from federation.core.wire import Part, Wire

_BODIES: dict[str, tuple[type[Wire], type[Wire]]] = {
    "lookup": (requests.Lookup, requests.Attested),
    "vet": (requests.Vet, Wire),
    "register": (requests.Register, requests.Attested),
    "append": (requests.Append, requests.Attested),
    "reinstate": (requests.Reinstate, requests.Attested),
    "tenure": (requests.ReadTenure, requests.TenureShown),
    "appoint": (requests.AppointHeir, requests.Attested),
    "log": (requests.ReadLog, requests.LogPage),
    "recoveries": (requests.ReadRecoveries, requests.Recoveries),
    "submit": (requests.Submit, requests.Results),
    "upload": (requests.Upload, requests.UploadProgress),
    "collect": (requests.Collect, requests.Collected),
    "acknowledge": (requests.Acknowledge, requests.Results),
    "status": (requests.Status, requests.Results),
    "room": (requests.Room, requests.Results),
    "probe": (requests.Probe, requests.Probed),
    "attach": (frames.Greeting, requests.Results),
    "call": (frames.Call, frames.Reply),
}
REQUESTS = {operation: request for operation, (request, _) in _BODIES.items()}
ANSWERS = {operation: answer for operation, (_, answer) in _BODIES.items()}


def read(model: type[Wire], data: bytes) -> Any:
    """Give the fields that were read from a body, without the defaults that stand in for absent ones."""
    return _sent(model.decode(data), cbor.decode(data) | {"requires": None})


def _sent(value: Any, written: Any) -> Any:
    if isinstance(value, Part):
        return {name: _sent(each, written[name]) for name, each in value if written.get(name) is not None}
    return list(map(_sent, value, written)) if isinstance(value, list) else value
