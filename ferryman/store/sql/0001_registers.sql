-- The registers: who sends and receives, the lanes and their workers, and the messages.

create table ferryman.endpoint (
    id integer generated always as identity primary key,
    kind text not null check (kind in ('producer', 'consumer')),
    name text not null,
    broker text not null,
    lanes integer not null check (lanes between 1 and 64),
    latest boolean not null,
    topic text,
    captures boolean not null,
    -- Even a ready body goes by the serialize stage, for its recipients or its contract.
    screened boolean not null,
    max_body integer not null,
    -- No longer in the settings. Its messages wait.
    retired boolean not null default false,
    failures_in_a_row integer not null default 0,
    unique (kind, name)
);

create table ferryman.pause (
    stage text not null check (stage in ('register', 'serialize', 'publish', 'load', 'deserialize')),
    -- '*', 'broker:NAME', 'producer:NAME' or 'consumer:NAME'
    target text not null,
    paused_at timestamptz not null default now(),
    paused_by text not null,
    reason text,
    primary key (stage, target)
);

create table ferryman.stage (
    name text primary key,
    -- An operator's choice, over the settings'.
    max_workers integer check (max_workers >= 1),
    dispatched_at timestamptz,
    server_started_at timestamptz not null default pg_postmaster_start_time()
);

create table ferryman.worker (
    stage text not null,
    -- For the load stage, the consumer.
    pool text not null,
    slot integer not null,
    token text not null unique,
    process text not null,
    started_at timestamptz not null default now(),
    expires_at timestamptz not null,
    behind boolean not null default false,
    error text,
    primary key (stage, pool, slot)
) with (fillfactor = 20);

create table ferryman.lane (
    stage text not null check (stage in ('serialize', 'publish', 'deserialize')),
    -- 64 times the endpoint's id, plus the lane's number.
    id integer not null,
    endpoint integer not null references ferryman.endpoint check (endpoint = id / 64),
    holder text,
    served_at timestamptz not null default now(),
    -- No row waits at or below the cursor, but for those of the watched transactions, which lie above their floors.
    cursor bigint not null default 0,
    watched xid8[] not null default '{}',
    floors bigint[] not null default '{}',
    sequence bigint not null default 0,
    folded_to bigint not null default 0,
    fold_after timestamptz not null default now(),
    rest_until timestamptz not null default '-infinity',
    error text,
    -- Holders that died in a row; how many messages are still to run alone; the one that is running alone.
    crashes integer not null default 0,
    suspects integer not null default 0,
    suspect bigint,
    suspect_runs integer not null default 0,
    verdict text,
    -- How often it has been taken since a holder last freed it in good order.
    unreleased integer not null default 0,
    doubt_due_at timestamptz,
    primary key (stage, id)
) with (fillfactor = 30);

-- States that may yet reach the broker, after a newer one. See doubts.py.
create table ferryman.doubt (
    lane integer not null,
    position bigint not null,
    key text not null,
    topic text,
    raw_key bytea,
    delay interval not null,
    due_at timestamptz not null,
    primary key (lane, position)
);

-- Gives ids, and positions in the queues. It must not be cached: its order is the order of the calls.
create sequence ferryman.message_number;

-- Every table of messages has these columns, so that one statement can move a message from any to any.
create type ferryman.message as (
    id bigint,
    position bigint,
    lane integer,
    key_hash integer,
    registered_at timestamptz,
    key text,
    -- The consumer whose handler wrote it or, for an incoming message, the system that sent it.
    origin text,
    -- Set when a part changed: empty if the key is the document's, else the part's path, and the key is the part's.
    -- For an incoming state, the producer that sent it.
    via text,
    data text,
    -- When the body was made. With the id, it names the body on the wire.
    ready_at timestamptz,
    body bytea,
    content_type text,
    -- A later message with the same key, topic and raw key replaces this one.
    state boolean,
    topic text,
    -- The key on the wire, where that is not the text of key.
    raw_key bytea,
    headers bytea,
    type text,
    message_id text,
    reply_to text,
    correlation_id text,
    sequence bigint,
    partition integer,
    "offset" bigint,
    timestamp timestamptz,
    requeued boolean,
    forced boolean,
    attempts integer,
    last_tried_at timestamptz,
    error text,
    log text,
    -- Each failure and each operator's act: [{"at", "event", "detail", "by"}].
    journal jsonb
);

-- The queues. Writers pay for every constraint and index here, so there are hardly any.
create table ferryman.to_serialize (like ferryman.message);
create table ferryman.to_publish (like ferryman.message);
create table ferryman.to_deserialize (like ferryman.message);
create index on ferryman.to_serialize (lane, position);
create index on ferryman.to_publish (lane, position);
create index on ferryman.to_deserialize (lane, position);
create index on ferryman.to_serialize (key_hash) where data is not null or ready_at is not null;

-- Unfinished messages that are out of their queue: failed, held behind one that is, or due to go in.
-- Only the lane's holder moves one back, once it is due.
create table ferryman.parked (
    like ferryman.message,
    stage text not null,
    status text not null,
    due_at timestamptz,
    -- What a waiting message waits for: {"table", "match", "timeout"}.
    awaits jsonb,
    primary key (id),
    check ((stage, status) in (
        ('serialize', 'new'), ('serialize', 'processing_failed'),
        ('publish', 'ready'), ('publish', 'send_failed'),
        ('deserialize', 'new'), ('deserialize', 'waiting'), ('deserialize', 'processing_failed')
    )),
    check (status not in ('processing_failed', 'send_failed') or error is not null),
    check (status <> 'processing_failed' or due_at is null),
    check (status <> 'send_failed' or (due_at is null) = (attempts >= 3)),
    check (status <> 'waiting' or (due_at is not null and awaits is not null))
);
create index on ferryman.parked (lane, stage, key_hash) where position is not null;
create index on ferryman.parked (lane, stage, due_at) where due_at is not null;

create table ferryman.outgoing_history (like ferryman.message, status text not null, finished_at timestamptz not null)
    partition by list (status);
create table ferryman.incoming_history (like ferryman.outgoing_history) partition by list (status);
create index on ferryman.outgoing_history (id);
create index on ferryman.outgoing_history (key_hash);
create index on ferryman.outgoing_history (correlation_id) where correlation_id is not null;
create index on ferryman.incoming_history (id);
create index on ferryman.incoming_history (key_hash);
create index on ferryman.incoming_history (correlation_id) where correlation_id is not null;

do $$
declare
    direction text;
    status text;
    name text;
    has_lz4 boolean := (select 'lz4' = any (enumvals) from pg_settings s where s.name = 'default_toast_compression');
begin
    -- A large body is compressed in each table that it enters, and the default method takes longer than all the rest.
    if has_lz4 then
        foreach name in array array[
            'to_serialize', 'to_publish', 'to_deserialize', 'parked', 'outgoing_history', 'incoming_history'
        ] loop
            execute format('alter table ferryman.%I alter body set compression lz4, alter data set compression lz4', name);
        end loop;
    end if;
    for direction, status in values
        ('outgoing', 'sent'), ('outgoing', 'duplicate'), ('outgoing', 'cancelled'), ('outgoing', 'discarded'),
        ('incoming', 'processed'), ('incoming', 'duplicate'), ('incoming', 'discarded')
    loop
        name := direction || '_' || status;
        execute format(
            'create table ferryman.%I partition of ferryman.%I for values in (%L) partition by range (finished_at)',
            name, direction || '_history', status);
        -- A message can finish even if nobody has made its day's partition.
        execute format('create table ferryman.%I partition of ferryman.%I default', name || '_default', name);
    end loop;
    foreach name in array array['to_serialize', 'to_publish', 'to_deserialize', 'parked'] loop
        -- Truncating takes a lock that would stall writers.
        execute format(
            'alter table ferryman.%I set (vacuum_truncate = off, autovacuum_vacuum_scale_factor = 0.05, '
            'autovacuum_vacuum_threshold = 10000, autovacuum_vacuum_cost_delay = 0)', name);
    end loop;
end $$;

-- What entered the history, by the minute, so that no count or chart has to read it.
create table ferryman.tally (
    lane integer not null,
    status text not null,
    minute timestamptz not null,
    messages bigint not null,
    first_id bigint not null,
    last_id bigint not null,
    -- Seconds from registration to the finish, summed.
    delay double precision not null,
    primary key (lane, status, minute)
) with (fillfactor = 70);

-- What an endpoint remembers of a message id, of a key's newest state, or of a key's last body. All are digests.
create table ferryman.receipt (
    subject uuid primary key,
    mark uuid,
    sequence bigint,
    message bigint,
    written_at timestamptz not null
) with (fillfactor = 85);

-- Where a routed key's state is now, so that a recipient who loses it can be told.
create table ferryman.recipient (
    endpoint integer not null,
    key_digest uuid not null,
    topics text[] not null,
    primary key (endpoint, key_digest)
);

create table ferryman.loaded (
    endpoint integer not null references ferryman.endpoint,
    topic text not null,
    partition integer not null,
    next_offset bigint not null,
    -- A replay: the partition's reader is to go back to rewind_to, and what lies below replay_until is handled again.
    rewind_to bigint,
    replay_until bigint not null default 0,
    primary key (endpoint, topic, partition)
) with (fillfactor = 30);

create table ferryman.capture_error (
    id bigint generated always as identity primary key,
    endpoint integer not null,
    table_name text not null,
    error text not null,
    occurred_at timestamptz not null default clock_timestamp()
);
