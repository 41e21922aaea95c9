"""Escaping text for a database whose encoding is not UTF-8, and which refuses the characters that it lacks."""

import codecs
from functools import cache

import psycopg2.extensions

from ferryman.store.connection.link import Link, db


def database_codec(link: Link = db) -> str:
    """Return the Python codec of the characters that the database can store. It costs no query."""
    return _codec(link.driver().info.parameter_status("server_encoding"))


@cache
def _codec(encoding: str) -> str:
    """Return Python's codec for a PostgreSQL encoding, or ASCII if it has none."""
    # SQL_ASCII stores whatever bytes it is given, and Ferryman gives it UTF-8.
    if encoding in ("UTF8", "SQL_ASCII"):
        return "utf-8"
    try:
        return codecs.lookup(psycopg2.extensions.encodings[encoding]).name
    except LookupError:  # Python lacks a few, such as EUC_TW. They all include ASCII.
        return "ascii"


def escaped(text: str, codec: str) -> str:
    r"""Return the text with each character that the codec lacks spelt as an escape, such as `\u20ac`."""
    return text.encode(codec, "backslashreplace").decode(codec)


def for_database(text: str, link: Link = db) -> str:
    """Return an error, a log or a note in a form that the database's encoding can hold."""
    return text if text.isascii() else escaped(text, database_codec(link))
