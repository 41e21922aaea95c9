"""The three steps that both engines run, and the handler of the long job."""

from decimal import Decimal

CHUNK = 100


def price(order: int) -> dict[str, int]:
    return {"order": order, "total": 3 * order}


def tax(priced: dict[str, int]) -> dict[str, int]:
    return priced | {"tax": priced["total"] // 5}


def bill(taxed: dict[str, int]) -> int:
    return taxed["total"] + taxed["tax"]


def as_step(step: object, name: str, value: object) -> object:
    return globals()[name](value)


def reprice(job) -> None:
    """Python works out every row's price. The job takes no rest of its own."""
    from ferryman import database

    def chunks():
        query = f"select id, price from stock where id > %s order by id limit {CHUNK}"
        while rows := database.execute_sql(query, [job.checkpoint or 0]).fetchall():
            yield rows

    for rows in job.while_time_remains(chunks()):
        ids = ",".join(str(number) for number, _ in rows)
        prices = ",".join(str(round(old * Decimal("1.05"), 2)) for _, old in rows)
        with job.transaction():
            database.execute_sql(
                """update stock set price = new, times = times + 1
                from unnest(%s::integer[], %s::numeric[]) as it (number, new) where id = number""",
                [f"{{{ids}}}", f"{{{prices}}}"],
            )
            job.checkpoint = rows[-1][0]
            job.progress(rows[-1][0], job.params["rows"])
