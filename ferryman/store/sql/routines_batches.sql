-- What every stage needs in order to work with batches. Words in braces are lists of columns: see store/upkeep/routines.py.

-- The id under which a body goes on the wire. A body that is made again gets a new one.
create or replace function ferryman.wire_id(id bigint, ready_at timestamptz) returns text language sql stable as $$
    select id::text || '-' || (date_part('epoch', ready_at) * 1e6::float8)::bigint::text
$$;

-- Gives null in place of an array that holds nothing but nulls, so that an unused column takes no space in a batch.
create or replace function ferryman.null_if_unused(elements anyarray) returns anyarray language sql immutable as $$
    select nullif(elements, array_fill(elements[0], array[coalesce(cardinality(elements), 0)]))
$$;

-- Gives an array whose elements are all the same as an array of one, which is quicker to send to a worker and to read.
create or replace function ferryman.once_if_same(elements anyarray) returns anyarray language plpgsql immutable strict as $$
begin
    return case when elements = array_fill(elements[1], array[cardinality(elements)]) then elements[1:1] else elements end;
end $$;

-- Whether a large batch holds one of the wanted key hashes. The operator && compares every pair, so it suits only a few.
create or replace function ferryman.has_any(hashes integer[], wanted integer[]) returns boolean
language plpgsql immutable parallel safe cost 1000 as $$
begin
    if cardinality(wanted) <= 4 then
        return hashes && wanted;
    end if;
    return exists (select from (select unnest(hashes)) b (hash) where (hash in (select unnest(wanted))) is true);
end $$;

-- The position after which a lane reads: its cursor or, once a watched transaction has ended, that transaction's floor.
-- Call it in the snapshot that reads the queue, which must not see what followed a commit and miss what that commit wrote.
create or replace function ferryman.read_after(cursor bigint, watched xid8[], floors bigint[]) returns bigint
language plpgsql stable as $$
begin
    if watched = '{}' then
        return cursor;
    end if;
    return least(cursor, (
        select min(floor) from unnest(watched, floors) as w (xid, floor)
        where pg_visible_in_snapshot(xid, pg_current_snapshot())));
end $$;

-- Adds finished messages to the counts by the minute, so that no count or chart has to read the history.
create or replace function ferryman.add_to_tally(
    lane integer, status text, messages bigint, first_id bigint, last_id bigint, delay double precision
) returns void language plpgsql as $$
#variable_conflict use_column
begin
    if $3 > 0 then
        insert into ferryman.tally as t (lane, status, minute, messages, first_id, last_id, delay)
        values ($1, $2, date_trunc('minute', now()), $3, $4, $5, $6)
        on conflict (lane, status, minute) do update set
            messages = t.messages + excluded.messages, delay = t.delay + excluded.delay,
            first_id = least(t.first_id, excluded.first_id), last_id = greatest(t.last_id, excluded.last_id);
    end if;
end $$;

-- The messages of the queued batches, a row for each.
create or replace view ferryman.queued_in_batch as
select b.stage, b.first_position as batch_position, b.lane, m.* from ferryman.queued_batch b, lateral ({lazy_members}) m;

-- Puts the bodies that were just read from a table into the publisher's queue, as one batch unless they are few.
create or replace function ferryman.queue_bodies(
    lane integer, ids bigint[], hashes integer[], times timestamptz[], keys text[], origins text[], bodies bytea[],
    content_type text
) returns void language plpgsql as $$
#variable_conflict use_variable
declare
    size integer[] := array[cardinality(ids)];
    positions bigint[];
begin
    if cardinality(ids) < {smallest_queued_batch} then
        insert into ferryman.to_publish
            (id, position, lane, key_hash, registered_at, key, origin, ready_at, body, content_type, state)
        select m.id, ferryman.next_number(), lane, m.key_hash, m.registered_at, m.key, m.origin, statement_timestamp(),
            m.body, content_type, true
        from unnest(ids, hashes, times, keys, origins, bodies) as m (id, key_hash, registered_at, key, origin, body);
        return;
    end if;
    -- The transaction has its xid, as next_number requires, since it has taken the keys out of their queue.
    positions := array(select nextval('ferryman.message_number') from (select generate_series(1, cardinality(ids))) each);
    insert into ferryman.queued_batch (stage, lane, messages, first_id, last_id, first_position, last_position,
        id, position, key_hash, registered_at, key, origin, ready_at, body, content_type, state)
    select 'publish', lane, cardinality(ids), min(i), max(i), positions[1], positions[cardinality(ids)],
        ids, positions, hashes, times, keys, ferryman.null_if_unused(origins), array_fill(statement_timestamp(), size),
        bodies, array_fill(content_type, size), array_fill(true, size)
    from unnest(ids) i;
end $$;

-- Puts ready bodies, which are in order, into the publisher's queue as batches of bounded size.
create or replace function ferryman.queue_messages(ready ferryman.message[]) returns void
language plpgsql set jit = off as $$
begin
    with numbered as materialized (
        select r.*, (row_number() over in_lane - 1) / {batch_rows} as by_rows,
            sum(octet_length(r.body) + coalesce(octet_length(r.headers), 0)) over in_lane / {batch_bytes} as by_bytes
        from unnest(ready) r window in_lane as (partition by r.lane order by r.position)
    )
    insert into ferryman.queued_batch
    select 'publish', b.* from (select distinct lane, by_rows, by_bytes from numbered) part, lateral (
        select {packed} from numbered m where (m.lane, m.by_rows, m.by_bytes) = (part.lane, part.by_rows, part.by_bytes)) b;
end $$;

-- Makes one stored batch of the ready bodies at the head of a lane, if they are many and have nothing but a key.
-- The batch is then read, sent and moved to the history as a whole, which costs half as much as doing so row by row.
-- It is one statement, so that a transaction which commits meanwhile is left out entirely.
create or replace function ferryman.pack_bodies(
    lane integer, token text, cursor bigint, watched xid8[], floors bigint[], max_rows integer, max_bytes integer
) returns void language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
#variable_conflict use_variable
begin
    perform from ferryman.to_publish q where q.lane = lane and q.position > cursor
    order by q.position offset {smallest_queued_batch} - 1 limit 1;
    if not found then
        return;
    end if;
    with start as materialized (select ferryman.read_after(cursor, watched, floors) as position),
    packed as materialized (
        select count(*)::integer as messages, min(m.id) as first_id, max(m.id) as last_id,
            array_agg(m.ctid) as row_ids, array_agg(m.id) as ids, array_agg(m.position) as positions,
            array_agg(m.key_hash) as hashes, array_agg(m.registered_at) as times, array_agg(m.key) as keys,
            array_agg(m.ready_at) as ready_times, array_agg(m.state) as states,
            array_agg(m.body) filter (where m.is_plain) as bodies, bool_and(m.is_plain) as all_plain
        from (
            select q.ctid, q.id, q.position, q.key_hash, q.registered_at, q.key, q.ready_at, q.state, q.body,
                coalesce(sum(octet_length(q.body)) over (
                    order by q.position rows between unbounded preceding and 1 preceding), 0) as bytes_before,
                coalesce(octet_length(q.body), 0) <= {largest_batched_message}
                and num_nonnulls(q.origin, q.via, q.data, q.content_type, q.topic, q.raw_key, q.headers, q.type, q.reply_to,
                    q.correlation_id, q.requeued, q.attempts, q.journal) = 0 as is_plain
            from ferryman.to_publish q
            where q.lane = lane and q.position > (select position from start) and q.position < coalesce((
                select min(b.first_position) from ferryman.queued_batch b
                where b.lane = lane and b.stage = 'publish' and b.first_position > (select position from start)
            ), 9223372036854775807)
            order by q.position limit max_rows
        ) m where m.bytes_before < max_bytes
    ),
    stored as (
        insert into ferryman.queued_batch (stage, lane, messages, first_id, last_id, first_position, last_position,
            id, position, key_hash, registered_at, key, ready_at, state, body)
        select 'publish', lane, p.messages, p.first_id, p.last_id, p.positions[1], p.positions[p.messages],
            p.ids, p.positions, p.hashes, p.times, p.keys, p.ready_times, p.states, p.bodies
        from packed p
        where case when p.all_plain and p.messages >= {smallest_queued_batch} then exists (
            select from ferryman.lane l where l.ctid = ferryman.lane_row('publish', lane) and l.holder = token for share) end
        returning 1
    )
    delete from ferryman.to_publish q where q.ctid = any (array(select unnest(p.row_ids) from packed p, stored));
end $$;

-- Removes the head of a lane and gives its messages as arrays, if it holds nothing but changed keys. The caller must
-- queue their bodies in the same transaction.
--
-- `outcome` is 'done', 'empty', 'fold' if superseded changes must be dropped first, or 'mixed' if the head holds
-- other messages, which are then serialized one row at a time. Only 'done' has changed anything.
create or replace function ferryman.take_keys(
    lane integer, cursor bigint, watched xid8[], floors bigint[], folded_to bigint, max_rows integer,
    out outcome text, out first bigint, out last bigint, out is_full boolean, out snapshot text,
    out ids bigint[], out hashes integer[], out times timestamptz[], out keys text[], out origins text[]
) language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
#variable_conflict use_variable
declare
    only_keys boolean;
    row_ids tid[];
    batch_ids tid[];
begin
    with start as materialized (select ferryman.read_after(cursor, watched, floors) as position),
    waiting as (
        (select q.ctid as row_id, null::tid as batch_id, q.position, 1 as messages,
            num_nonnulls(q.via, q.data, q.ready_at, q.topic, q.raw_key, q.headers, q.type, q.content_type, q.reply_to,
                q.correlation_id, q.requeued, q.journal) = 0 as is_key
        from ferryman.to_serialize q where q.lane = lane and q.position > (select position from start)
        order by q.position limit max_rows + 1)
        union all
        (select null, b.ctid, b.first_position, b.messages, b.data is null
        from ferryman.queued_batch b
        where b.lane = lane and b.stage = 'serialize' and b.first_position > (select position from start)
        order by b.first_position limit max_rows + 1)
    ),
    head as (
        select w.*, sum(w.messages) over (order by w.position rows unbounded preceding) <= greatest(max_rows, w.messages) as fits
        from waiting w
    )
    select bool_and(is_key) filter (where fits), min(position), max(position) filter (where fits), not bool_and(fits),
        array_remove(array_agg(row_id) filter (where fits), null), array_remove(array_agg(batch_id) filter (where fits), null),
        case when count(*) > 0 then pg_current_snapshot()::text || ':' || pg_current_xact_id()::text end
    into only_keys, first, last, is_full, row_ids, batch_ids, snapshot
    from head;
    outcome := case
        when first is null then 'empty' when not only_keys then 'mixed' when is_full and last > folded_to then 'fold' end;
    if outcome is not null then
        return;
    end if;

    select array_agg(m.id), array_agg(m.key_hash), array_agg(m.registered_at), array_agg(m.key), array_agg(m.origin)
    into ids, hashes, times, keys, origins
    from (
        select q.id, q.key_hash, q.registered_at, q.key, q.origin from ferryman.to_serialize q where q.ctid = any (row_ids)
        union all
        select unnest(b.id), unnest(b.key_hash), unnest(b.registered_at), unnest(b.key), unnest(b.origin)
        from ferryman.queued_batch b where b.ctid = any (batch_ids)
    ) m;
    if last > folded_to and cardinality(ids) > 1
        and exists (select from unnest(hashes) h group by h having count(*) > 1)
    then
        outcome := 'fold';
        return;
    end if;

    delete from ferryman.to_serialize q where q.ctid = any (row_ids);
    if batch_ids <> '{}' then
        delete from ferryman.queued_batch b where b.ctid = any (batch_ids);
    end if;
    outcome := 'done';
end $$;

-- Serializes the head of a lane in one call: it takes the keys, reads their rows, and queues the bodies for the
-- publisher. `reading` is the query that gives a body for each of the keys $1. The results are those of take_keys.
create or replace function ferryman.serialize_keys(
    lane integer, cursor bigint, watched xid8[], floors bigint[], folded_to bigint,
    max_rows integer, max_bytes integer, max_body integer, reading text,
    out outcome text, out first bigint, out last bigint, out is_full boolean, out snapshot text
) language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
#variable_conflict use_variable
declare
    ids bigint[];
    hashes integer[];
    times timestamptz[];
    keys text[];
    origins text[];
    body bytea;
    bodies bytea[] := '{}';
    bytes bigint := 0;
    queued integer := 0;
    n integer := 0;
begin
    select * into outcome, first, last, is_full, snapshot, ids, hashes, times, keys, origins
    from ferryman.take_keys(lane, cursor, watched, floors, folded_to, max_rows);
    if outcome <> 'done' then
        return;
    end if;

    -- The rows are read in a later snapshot than the keys, so each body holds the change that its key stands for.
    for body in execute reading using keys loop
        n := n + 1;
        bodies[n - queued] := body;
        bytes := bytes + coalesce(octet_length(body), 0);
        if bytes > max_bytes or octet_length(body) > max_body or n = cardinality(ids) then
            if octet_length(body) > max_body then
                raise program_limit_exceeded using message = 'a body is over the limit';
            end if;
            perform ferryman.queue_bodies(lane, ids[queued + 1:n], hashes[queued + 1:n], times[queued + 1:n],
                keys[queued + 1:n], origins[queued + 1:n], bodies, 'application/json');
            queued := n;
            bodies := '{}';
            bytes := 0;
        end if;
    end loop;
    assert queued = cardinality(ids);
end $$;

-- Gives the JSON of the first documents, until they pass `max_bytes`. `reading` is the query that gives one for each of
-- the keys $1. They are parted by a control character, which JSON never contains, and a missing one is `null`.
create or replace function ferryman.read_documents(reading text, keys text[], max_bytes integer) returns text
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
    document text;
    documents text[] := '{}';
    bytes bigint := 0;
begin
    for document in execute reading using keys loop
        documents := array_append(documents, document);
        bytes := bytes + coalesce(octet_length(document), 0);
        exit when bytes > max_bytes;
    end loop;
    return array_to_string(documents, chr(1), 'null');
end $$;

-- Keeps the last change of each key among the batches of changed keys from position `first` to `last`, and moves
-- the others to the history as duplicates. The row is read afterwards, so the change that is kept stands for all.
create or replace function ferryman.fold_key_batches(lane integer, first bigint, last bigint) returns void
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set jit = off
set work_mem = '64MB' as $$
#variable_conflict use_variable
declare
    part record;
begin
    for part in
        with folded as materialized (
            select b.first_position, b.id, b.key from ferryman.queued_batch b
            where b.lane = lane and b.stage = 'serialize' and b.first_position between first and last and b.data is null
        ),
        kept as (
            select (max(array[m.first_position, m.id])) as place
            from (select first_position, unnest(id) as id, unnest(key) as key from folded) m group by m.key collate "C"
        )
        select first_position, array_remove(array_agg(kept_id), null) as kept_ids from (
            select place[1] as first_position, place[2] as kept_id from kept
            union all select first_position, null from folded
        ) places group by first_position
    loop
        perform ferryman.drop_superseded_keys(lane, part.first_position, part.kept_ids);
    end loop;
end $$;

-- Moves all but the `kept` ids of one batch of changed keys to the history, as duplicates.
create or replace function ferryman.drop_superseded_keys(lane integer, batch_position bigint, kept bigint[]) returns void
language plpgsql set plan_cache_mode = force_generic_plan as $$
#variable_conflict use_variable
declare
    b ferryman.batch;
    superseded ferryman.batch;
    rest ferryman.batch;
begin
    delete from ferryman.queued_batch q
    where q.lane = lane and q.stage = 'serialize' and q.first_position = batch_position and q.messages > cardinality(kept)
    returning {batch_columns:q} into b;
    if not found then
        return;
    end if;
    superseded := b;
    if kept <> '{}' then
        select {packed} into superseded from (select {members}) m where m.id not in (select unnest(kept));
        select {packed} into rest from (select {members}) m where m.id in (select unnest(kept));
        rest.first_position := batch_position;
        insert into ferryman.queued_batch select 'serialize', (rest).*;
    end if;
    perform ferryman.archive_outgoing(superseded, 'duplicate');
end $$;

-- Moves a queued batch to the history, once the broker has confirmed every message in it.
create or replace function ferryman.mark_batch_sent(
    lane integer, batch_position bigint, topic text, partitions integer[], offsets bigint[]
) returns integer language plpgsql set enable_seqscan = off set plan_cache_mode = force_generic_plan as $$
#variable_conflict use_variable
declare
    b ferryman.batch;
begin
    delete from ferryman.queued_batch q where q.lane = lane and q.stage = 'publish' and q.first_position = batch_position
        and q.messages = cardinality(offsets)
    returning {batch_columns:q} into b;
    if not found then
        return 0;
    end if;
    b.topic := coalesce(array_replace(b.topic, null, topic), array_fill(topic, array[b.messages]));
    b.partition := ferryman.null_if_unused(array_replace(partitions, -1, null));
    b."offset" := ferryman.null_if_unused(array_replace(offsets, -1, null));
    b.last_tried_at := array_fill(now(), array[b.messages]);
    perform ferryman.archive_outgoing(b, 'sent');
    return b.messages;
end $$;
