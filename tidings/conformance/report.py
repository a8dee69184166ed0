"""What a run of checks found."""

from dataclasses import dataclass, field
from typing import Any

from node.errors import NodeCode


@dataclass
class Report:
    passed: list[str] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    excused: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)

    def add(self, name: str, failure: str | None) -> None:
        if failure is None:
            self.passed.append(name)
        else:
            self.failures[name] = failure

    def result(self) -> dict[str, Any]:
        result: dict[str, Any] = {
            "passed": len(self.passed),
            "failed": len(self.failures),
            "expected_failures": len(self.excused),
            "failures": [{"name": name, "reason": reason} for name, reason in self.failures.items()],
            "skipped": [{"name": name, "reason": reason} for name, reason in self.skipped.items()],
        }
        if self.failures:
            total = len(self.passed) + len(self.failures) + len(self.excused)
            result["error"] = {"code": NodeCode.NOT_CONFORMING, "message": f"{len(self.failures)} of {total} failed."}
        return result
