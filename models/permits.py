"""A building permit. Its form is an XML file in an archive on a file server."""

from peewee import SQL, TextField

from .shop import Base


class Permit(Base):
    status = TextField(constraints=[SQL("default 'draft'")])
    archive_url = TextField()
    problem = TextField(null=True)
    """Why it could not be sent."""
