"""A random workload ends with equal tables and no failed message, however its messages are ordered."""

import os
import random
from contextlib import closing

import pytest

from tests.rules.mirror import hard_schema
from tests.rules.mirror.delivery import as_record, settle, shuffled, unfinished

SEEDS = os.environ.get("MIRROR_SEEDS", "1").split()


@pytest.mark.parametrize("seed", [int(seed) for seed in SEEDS])
@pytest.mark.parametrize("keep", ["latest", "all"])
def test_a_random_workload_in_a_random_order_ends_equal(shop, keep, seed):
    shop.sql(
        f"create schema source; set search_path = source; {hard_schema.SOURCE}; reset search_path; {hard_schema.COPY}"
    )
    shop.configure(*hard_schema.producers("from", "source", keep=keep), hard_schema.consumer("from"))
    chance, delivered = random.Random(seed), 0
    with closing(hard_schema.Workload(shop.url, seed, "source")) as workload:
        for _ in range(2):
            for _ in range(4):
                workload.run(30)
                shop.drain("serialize", "publish")
            records = shuffled([as_record(shop, at) for at in range(delivered, len(shop.broker.sent))], chance)
            delivered += len(records)
            for start in range(0, len(records), 70):
                shop.feed("copy", *records[start : start + 70])
                shop.drain("deserialize")
            settle(shop)
            assert not unfinished(shop), "\n".join(map(str, unfinished(shop)))
            assert hard_schema.contents(shop.sql) == hard_schema.contents(shop.sql, "source")
    assert shop.sql("select nextval('staff_id_seq') > (select max(id) from staff)") == [(True,)]
