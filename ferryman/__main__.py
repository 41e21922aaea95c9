"""`python -m ferryman` is the `ferryman` command."""

from ferryman.cli import main

main(prog_name="ferryman")
