"""Start the stack, play the scenes, and stop."""

import signal
import sys
import time

from ferryman import FerrymanError
from ferryman.dev.stack import Stack
from tools.servers import ServerError

from .audience import Audience
from .scenes import SCENES


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    started = time.monotonic()
    with Stack(console=False, say=lambda line: print(line, flush=True)) as stack, Audience(stack) as audience:
        for number, scene in enumerate(SCENES, 1):
            print(f"\n{number}. {scene.__doc__}", flush=True)
            scene(audience)
    print(
        f"\nThe round trip is complete, in {time.monotonic() - started:.0f} s. `ferryman dev` keeps this stack running."
    )


try:
    main()
except (FerrymanError, ServerError) as error:
    sys.exit(f"The demo failed: {error}")
except KeyboardInterrupt:
    sys.exit("The demo was stopped.")
