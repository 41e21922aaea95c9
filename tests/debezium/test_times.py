"""Debezium's counts since 1970 against PostgreSQL's own arithmetic, over its whole range of years."""

from ferryman.formats.debezium import times


def test_timestamps_and_dates_go_both_ways(shop):
    moments = shop.sql("""set timezone = utc; select setseed(0.5);
        select (extract(epoch from t) * 1e6)::bigint, to_json(t), to_json(t::timestamptz), to_json(t::date) from (
            select timestamp '1970-01-01' + (random() * 10 ^ (n % 7))::int * (n % 2 * 2 - 1) * interval '2 days'
                + random() * interval '1 day' as t
            from generate_series(1, 2000) n) moments""")
    for micros, timestamp, instant, day in moments:
        assert (times.timestamp_micros(timestamp), times.timestamp_text(micros)) == (micros, timestamp)
        assert (times.timestamp_micros(day) // times.DAY, times.date_text(micros // times.DAY)) == (
            micros // times.DAY,
            day,
        )
        assert times.instant_text(times.zoned_timestamp(6, instant)) == instant
        assert times.interval_micros(times.interval_text(micros)) == micros
