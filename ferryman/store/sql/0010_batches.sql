-- Batches: many messages of one lane, stored as one row. They stand beside the tables that have a row for each message.

-- Each column of ferryman.message is an array here, with an element for each message. An array of nulls is stored as null.
create type ferryman.batch as (
    lane integer,
    messages integer,
    -- No id or position lies outside these.
    first_id bigint,
    last_id bigint,
    first_position bigint,
    last_position bigint,
    id bigint[],
    position bigint[],
    key_hash integer[],
    registered_at timestamptz[],
    key text[],
    origin text[],
    via text[],
    data text[],
    ready_at timestamptz[],
    body bytea[],
    content_type text[],
    state boolean[],
    topic text[],
    raw_key bytea[],
    headers bytea[],
    type text[],
    message_id text[],
    reply_to text[],
    correlation_id text[],
    sequence bigint[],
    partition integer[],
    "offset" bigint[],
    timestamp timestamptz[],
    requeued boolean[],
    forced boolean[],
    attempts integer[],
    last_tried_at timestamptz[],
    error text[],
    log text[],
    journal jsonb[],
    -- Bytes that every body begins with, such as an embedded schema. They are left out of the elements of `body`.
    body_prefix bytea
);

-- Batches in a stage's queue: the keys that one statement changed, the bodies that one read of a table made, or the
-- records of one read from a broker. A batch takes its place among the rows of its stage's queue by its first position.
create table ferryman.queued_batch (
    stage text not null,
    like ferryman.batch,
    primary key (lane, stage, first_position)
) with (
    vacuum_truncate = off, toast.vacuum_truncate = off, autovacuum_vacuum_cost_delay = 0,
    autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_threshold = 200, toast.autovacuum_vacuum_threshold = 2000
);

-- Batches of finished messages, partitioned like the rest of the history.
create table ferryman.outgoing_batch (
    like ferryman.batch,
    status text not null,
    finished_at timestamptz not null,
    primary key (last_id, status, finished_at)
) partition by list (status);
create table ferryman.incoming_batch (like ferryman.outgoing_batch including indexes) partition by list (status);

do $$
declare
    name text;
    status text;
    compressed text := (
        select string_agg(format('alter %I set compression lz4', attname), ', ')
        from pg_attribute, pg_settings s
        where attrelid = 'ferryman.batch'::regclass and attlen = -1
            and s.name = 'default_toast_compression' and 'lz4' = any (enumvals));
begin
    foreach name in array array['queued_batch', 'outgoing_batch', 'incoming_batch'] loop
        -- Hashes do not compress.
        execute format('alter table ferryman.%I %s', name, concat_ws(', ', 'alter key_hash set storage external', compressed));
    end loop;
    foreach name in array array['outgoing_batch', 'incoming_batch'] loop
        execute format('create index on ferryman.%I using gist (int8range(first_id, last_id, ''[]''))', name);
        -- Small batches may be very many, so their keys are indexed. Large ones are few, so their hashes are read instead,
        -- which spares a backlog the cost of an index entry for each message.
        execute format(
            'create index on ferryman.%I using gin (key_hash) with (gin_pending_list_limit = 256) where messages < 100', name);
        execute format('create index on ferryman.%I (lane) where messages >= 100', name);
    end loop;
    for name, status in values
        ('outgoing_batch', 'sent'), ('outgoing_batch', 'duplicate'), ('outgoing_batch', 'cancelled'),
        ('incoming_batch', 'processed'), ('incoming_batch', 'duplicate')
    loop
        execute format(
            'create table ferryman.%I partition of ferryman.%I for values in (%L) partition by range (finished_at)',
            name || '_' || status, name, status);
        execute format(
            'create table ferryman.%I partition of ferryman.%I default', name || '_' || status || '_default', name || '_' || status);
    end loop;
end $$;

-- A worker that knows nothing of batches would move a lane's cursor past them. It loses its lane, and cannot take another.
drop function if exists ferryman.take_lane(text, text[], text, interval, integer, integer);
update ferryman.lane set holder = null where holder is not null;
