from contextlib import ExitStack, closing

import pytest


@pytest.fixture
def opened():
    """Closes the senders, readers and logs that it is given when the test ends."""
    with ExitStack() as stack:
        yield lambda client: stack.enter_context(closing(client))
