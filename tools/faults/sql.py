"""The run's own look into a database, on a connection that no earlier fault can have broken."""

from contextlib import closing
from typing import Any

import psycopg2


def query(url: str, statement: str, *parameters: object) -> list[Any]:
    with closing(psycopg2.connect(url, connect_timeout=10, application_name="fault run")) as connection:
        connection.autocommit = True
        cursor = connection.cursor()
        cursor.execute(statement, parameters or None)
        return cursor.fetchall() if cursor.description else []
