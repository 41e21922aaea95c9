"""Reports a Redis connection that is encrypted but does not check the server's certificate."""

import os
from collections.abc import Iterator

from ferryman.config.settings import Settings
from ferryman.findings import Finding


def findings(settings: Settings) -> Iterator[Finding]:
    """Yield a warning unless this runs on Heroku, whose Redis has a self-signed certificate and which sets `DYNO`."""
    if settings.skips_redis_certificate and "DYNO" not in os.environ:
        fix = (
            "add ?ssl_cert_reqs=required to REDIS_URL, or ?ssl_ca_certs=FILE for your own authority, "
            "or ?ssl_cert_reqs=none to accept the risk"
        )
        yield Finding("Redis", "its certificate is not checked, so another server could pose as it", fix, "warning")
