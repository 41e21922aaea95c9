"""What happens to a finished body between the rules or a user's function and the wire: a stylesheet, a contract."""

from pathlib import Path

from ferryman.formats.contracts import Contract


class WireBody:
    """The contract always describes the body on the wire."""

    def __init__(self, xslt: str | Path | None = None, contract: str | Path | None = None) -> None:
        self.contract = Contract(contract) if contract else None
        self.stylesheet = None
        if xslt:
            from ferryman.formats.xslt import Stylesheet

            self.stylesheet = Stylesheet(xslt)

    def seal(self, body: str | bytes) -> str | bytes:
        if self.stylesheet:
            body = self.stylesheet(body)
        if self.contract:
            self.contract.check(body)
        return body

    def open(self, body: str | bytes) -> str | bytes:
        if self.contract:
            self.contract.check(body)
        return self.stylesheet.text(body) if self.stylesheet else body
