"""Large bodies are stored with the quick compression, and ANALYZE leaves the arrays of batches alone."""

from ferryman import Producer


def test_large_body_is_compressed_with_lz4_in_its_queue_and_in_its_days_history(shop):
    shop.configure(Producer("notes"))
    shop.sql("select ferryman.enqueue('notes', key => 'a', body => repeat('ferry ', 50000))")
    assert shop.sql("select pg_column_compression(body) from ferryman.to_publish") == [("lz4",)]
    shop.drain()
    stored = "select tableoid::regclass::text ~ '[0-9]$', length(body), pg_column_compression(body)"
    assert shop.sql(f"{stored} from ferryman.outgoing_sent") == [(True, 300_000, "lz4")]
    methods = "select distinct attcompression from pg_attribute join pg_class c on c.oid = attrelid"
    assert shop.sql(f"{methods} where attname = 'body' and relkind = 'r' and relname ~ '^(outgoing|incoming)_'") == [
        ("l",)
    ]


def test_analyze_gathers_no_statistics_on_the_arrays_of_batches(shop):
    shop.configure(Producer("notes"))
    shop.sql("select ferryman.enqueue('notes', n::text, body => 'x') from generate_series(1, 400) n")
    shop.drain()
    shop.sql("analyze ferryman.outgoing_batch")
    analyzed = shop.sql("select distinct attname from pg_stats where tablename ~ '^outgoing_batch_sent_[0-9]'")
    assert ("lane",) in analyzed
    assert not {("id",), ("key",), ("key_hash",), ("offset",)} & set(analyzed)
