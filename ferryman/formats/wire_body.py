"""The steps between a finished body and the wire: a stylesheet, and a contract."""

from pathlib import Path

from ferryman.formats.contracts import Contract


class WireBody:
    """Transforms and checks bodies. In both directions, the contract describes the body as it is on the wire.

    Args:
        xslt: The stylesheet's file.
        contract: The contract's file.
    """

    def __init__(self, xslt: str | Path | None = None, contract: str | Path | None = None) -> None:
        self.contract = Contract(contract) if contract else None
        self.stylesheet = None
        if xslt:
            from ferryman.formats.xslt import Stylesheet

            self.stylesheet = Stylesheet(xslt)

    def seal(self, body: str | bytes) -> str | bytes:
        """Transform an outgoing body, and then check it. Raises `Reject`."""
        if self.stylesheet:
            body = self.stylesheet(body)
        if self.contract:
            self.contract.check(body)
        return body

    def open(self, body: str | bytes) -> str | bytes:
        """Check an incoming body, and then transform it. Raises `Reject`."""
        if self.contract:
            self.contract.check(body)
        return self.stylesheet.text(body) if self.stylesheet else body
