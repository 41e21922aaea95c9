"""Loads the top-level folder `actors/` as `ferryman.actors`, when Ferryman is imported from a checkout.

An installed copy has that folder as the package `ferryman/actors/`, which Python prefers to this file.
"""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

_spec = spec_from_file_location(__name__, Path(__file__).resolve().parent.parent / "actors" / "__init__.py")
assert _spec and _spec.loader
# An import returns whatever `sys.modules` holds under its name once this file has run.
sys.modules[__name__] = module_from_spec(_spec)
_spec.loader.exec_module(sys.modules[__name__])
