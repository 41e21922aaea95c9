"""`python -m models` creates the shop's tables, unless they exist."""

import ferryman

from . import TABLES

with ferryman.database.atomic():
    ferryman.database.create_tables(TABLES)
