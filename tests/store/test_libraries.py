"""What Ferryman relies on in the applications' database libraries, beyond what those promise."""

import psycopg2
import pytest

from ferryman.store.connection.database import is_misuse, is_outage


def test_a_closed_connection_of_the_users_is_an_outage_and_a_closed_cursor_is_not(postgres):
    ours, theirs = psycopg2.connect(postgres.url), psycopg2.connect(postgres.url)
    cursor = ours.cursor()
    cursor.close()
    theirs.close()
    with pytest.raises(psycopg2.InterfaceError) as closed_cursor:
        cursor.execute("select")
    with pytest.raises(psycopg2.InterfaceError) as closed_connection:
        theirs.cursor()
    assert is_misuse(closed_cursor.value, ours)
    assert is_outage(closed_connection.value) and not is_misuse(closed_connection.value, ours)
    ours.close()
