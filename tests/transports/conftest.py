from contextlib import ExitStack, closing

import pytest

from tests.transports.receiver import Receiver


@pytest.fixture
def opened():
    """Closes the senders, readers and logs that it is given when the test ends."""
    with ExitStack() as stack:
        yield lambda client: stack.enter_context(closing(client))


@pytest.fixture
def receiver():
    with closing(Receiver()) as server:
        yield server
