"""What is wrong, where, and how to mend it: the one form in which every report gives a fault."""

from dataclasses import dataclass
from typing import Literal, Self


@dataclass(frozen=True)
class Finding:
    location: str
    """`producer "products"`, `broker "main"`, or a file and line."""
    cause: str
    fix: str = ""
    severity: Literal["error", "warning"] = "error"

    @classmethod
    def of(cls, location: str, fault: object, severity: Literal["error", "warning"] = "error") -> Self:
        """Return the finding for an error or a text that gives the cause and then, after a semicolon, the fix."""
        cause, _, fix = str(fault).partition("; ")
        return cls(location, cause, fix, severity)

    def __str__(self) -> str:
        return f"{self.location}: {self.cause}" + (f"; {self.fix}" if self.fix else "")
