import json

import pytest
from click.testing import CliRunner

from ferryman import database
from ferryman.cli import main


class Terminal:
    """Runs commands in this process, on the shop's settings as they are at the time."""

    def __call__(self, *arguments, code=0, input=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), input=input, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    def text(self, *arguments, **options):
        return self(*arguments, **options).output

    def json(self, *arguments, **options):
        return [json.loads(line) for line in self(*arguments, "--json", **options).stdout.splitlines()]


@pytest.fixture
def ferryman(shop, monkeypatch):
    for module in ("output", "status"):
        monkeypatch.setattr(f"ferryman.cli.{module}.load_settings", lambda: shop.settings)
    monkeypatch.setattr("ferryman.cli.status.read_settings", lambda: shop.settings)
    monkeypatch.setenv("FERRYMAN_OPERATOR", "on-call")
    monkeypatch.delenv("REDIS_URL", raising=False)
    yield Terminal()
    database.close()
