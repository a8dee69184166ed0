"""What an operator sees of a daemon: its log, and its metrics. Neither has content, a secret, or anyone's name."""

import json
import logging
from datetime import UTC, datetime
from functools import cache
from typing import TypeVar

from prometheus_client import Counter, Gauge, Histogram

M = TypeVar("M", Counter, Histogram)

REQUESTS = Counter("tidings_requests", "Requests, by operation and outcome.", ["operation", "code"])
SECONDS = Histogram(
    "tidings_request_seconds",
    "From a request's start to its answer.",
    ["operation"],
    buckets=(0.005, 0.025, 0.1, 0.5, 2, 10, 60),
)
ENVELOPES = Counter("tidings_envelopes", "Envelopes that were submitted, by outcome.", ["code"])
HEALTHY = Gauge("tidings_healthy", "1 while the database takes writes.")
CONNECTIONS = Gauge("tidings_connections", "Open connections to this replica.")
COLLECTORS = Gauge("tidings_collectors", "Collectors that wait at this replica.")
WAITING = Gauge("tidings_waiting_envelopes", "Envelopes that are not acknowledged yet.")
WAITING_BYTES = Gauge("tidings_waiting_bytes", "Their size.")
FULLNESS = Gauge("tidings_relay_fullness", "How much of the relay's total quota is used, from 0 to 1.")
LEAVES = Gauge("tidings_log_leaves", "The size of the transparency log.")


@cache
def of(metric: M, *labels: str) -> M:
    """Give the series that has these labels. The library would check them again each time."""
    return metric.labels(*labels)


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname.lower(), "logger": record.name, "message": record.getMessage()}
        trace = {"trace": self.formatException(record.exc_info)} if record.exc_info else {}
        return json.dumps(line | getattr(record, "fields", {}) | trace)


def log_as_json() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
    logging.getLogger("aiohttp").setLevel(logging.CRITICAL)  # it would quote the bytes of a malformed request
    logging.raiseExceptions = False  # a full disk must not turn each line into a trace
