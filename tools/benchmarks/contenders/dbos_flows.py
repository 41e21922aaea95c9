"""DBOS at its cheapest: each workflow is called in the process that runs it, with no queue between.

Arguments: the database's URL, the first order, the order after the last, and the file whose making starts the work.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from dbos import DBOS

from . import three_steps

THREADS = 4

price, tax, bill = (DBOS.step()(step) for step in (three_steps.price, three_steps.tax, three_steps.bill))


@DBOS.workflow()
def billing(order: int) -> int:
    return bill(tax(price(order)))


if __name__ == "__main__":
    url, first, end, signal = sys.argv[1:]
    DBOS(config={"name": "bench", "system_database_url": url, "executor_id": first, "log_level": "WARNING"})
    DBOS.launch()
    with ThreadPoolExecutor(THREADS) as threads:
        list(threads.map(billing, [0] * 50))
        print("ready", flush=True)
        while not Path(signal).exists():
            time.sleep(0.005)
        print(f"billed {sum(threads.map(billing, range(int(first), int(end))))}.", flush=True)
    time.sleep(600)
