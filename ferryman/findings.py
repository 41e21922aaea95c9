"""What is wrong, where, and how to mend it: the one form in which every report gives a fault."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    location: str
    """`producer "products"`, `broker "main"`, or a file and line."""
    cause: str
    fix: str = ""
    severity: Literal["error", "warning"] = "error"

    def __str__(self) -> str:
        return f"{self.location}: {self.cause}" + (f"; {self.fix}" if self.fix else "")
