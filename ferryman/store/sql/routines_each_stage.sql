-- Reading and emptying a stage's queue. These are defined once for each of serialize, publish and deserialize.
-- They are functions so that their plans are kept: for a few messages, planning costs more than the work.

-- Reads the next messages of a lane, in order. Nothing is written or locked, because the lease is the claim, and being
-- stable the function works in one snapshot.
--
-- Each result row is a batch `b`: either one that the queue stores at `stored_at`, or a run of the queue's rows. The
-- last result row has no batch. It gives the snapshot, the position `last` up to which the queue holds nothing else,
-- and whether more is waiting. An empty queue gives no rows at all.
create or replace function ferryman.claim_{stage}(
    lane integer, cursor bigint, watched xid8[], floors bigint[], max_rows integer, max_bytes integer
) returns table (b ferryman.batch, stored_at bigint, last bigint, is_full boolean, snapshot text)
language plpgsql stable set enable_seqscan = off set enable_bitmapscan = off set jit = off set work_mem = '64MB'
set plan_cache_mode = force_generic_plan as $$
#variable_conflict use_variable
declare
    after bigint := ferryman.read_after(cursor, watched, floors);
    reach bigint;
    next_batch bigint;
    last_row bigint;
    bytes bigint;
    following bigint;
begin
    loop
        next_batch := (
            select min(q.first_position) from ferryman.queued_batch q
            where q.lane = lane and q.stage = '{stage}' and q.first_position > after);
        with head as materialized (
            select q.position, coalesce(octet_length(q.body), octet_length(q.data), 0) + coalesce(octet_length(q.headers), 0) as size
            from ferryman.to_{stage} q
            where q.lane = lane and q.position > after and q.position < coalesce(next_batch, 9223372036854775807)
            order by q.position limit max_rows
        )
        select sum(size), case when sum(size) <= max_bytes then max(position) else (
            select max(position) from (select position, sum(size) over (order by position) - size as before from head) sized
            where before < max_bytes
        ) end
        into bytes, last_row from head;
        if last_row is not null then
            select {packed} into b from (
                select * from ferryman.to_{stage} q where q.lane = lane and q.position > after and q.position <= last_row
                order by q.position) m;
            stored_at := null;
            return next;
            after := last_row;
            reach := greatest(reach, last_row);
            max_rows := max_rows - b.messages;
            max_bytes := greatest(max_bytes - bytes, 0);
        end if;
        exit when max_rows <= 0 or max_bytes <= 0 or next_batch is null;

        select {batch_columns:q} into b from ferryman.queued_batch q
        where q.lane = lane and q.stage = '{stage}' and q.first_position = next_batch;
        exit when b.messages > max_rows and reach is not null;
        if b.body is not null then
            b.body := b.body || '{}';  -- decompresses it, which gives its size
        end if;
        stored_at := next_batch;
        return next;
        after := next_batch;
        reach := greatest(reach, b.last_position);
        max_rows := max_rows - b.messages;
        max_bytes := max_bytes - coalesce(pg_column_size(b.body), 0) - coalesce(pg_column_size(b.headers), 0)
            - coalesce(octet_length(b.body_prefix), 0)::bigint * b.messages;
        exit when max_rows <= 0 or max_bytes <= 0;
    end loop;
    if reach is null then
        return;
    end if;
    if max_rows <= 0 or max_bytes <= 0 or next_batch is not null then
        following := least(
            (select min(q.position) from ferryman.to_{stage} q where q.lane = lane and q.position > after),
            (select min(q.first_position) from ferryman.queued_batch q
            where q.lane = lane and q.stage = '{stage}' and q.first_position > after));
    end if;
    b := null;
    stored_at := null;
    last := least(reach, following - 1);
    is_full := following is not null;
    snapshot := pg_current_snapshot()::text || ':' || pg_current_xact_id()::text;
    return next;
end $$;

-- How much waits in a lane that can share a turn with others: one for each message, and one for each 1,024 bytes.
-- It is null for a lane that needs a turn of its own, because it has over half a batch or something has gone wrong in it.
create or replace function ferryman.light_load_{stage}(lane integer) returns bigint language plpgsql stable as $$
#variable_conflict use_variable
declare
    most constant integer := {batch_rows} / 2;
    after bigint;
    load bigint;
    batched bigint;
begin
    select l.cursor, (
        select coalesce(sum(1 + size / 1024), 0) from (
            select coalesce(octet_length(q.body), octet_length(q.data), 0) + coalesce(octet_length(q.headers), 0)
            from ferryman.to_{stage} q where q.lane = lane and q.position > l.cursor order by q.position limit most + 1
        ) head (size)
    ), (
        select coalesce(sum(messages), 0) from (
            select b.messages from ferryman.queued_batch b
            where b.lane = lane and b.stage = '{stage}' and b.first_position > l.cursor
            order by b.first_position limit most / {smallest_queued_batch} + 1
        ) head
    ) into after, load, batched
    from ferryman.lane l
    where l.ctid = ferryman.lane_row('{stage}', lane) and l.unreleased = 0 and l.suspects = 0 and l.error is null
        and l.doubt_due_at is null
        and not exists (select from ferryman.parked p where p.lane = lane and p.stage = '{stage}' and p.due_at <= now())
        and not exists (select from ferryman.parked p where p.lane = lane and p.stage = '{stage}' and p.position is not null);
    load := load + batched;
    if batched > 0 and load <= most and '{stage}' <> 'serialize' then
        -- Appending to an array decompresses it, which gives its size.
        select load + sum(coalesce(pg_column_size(b.body || '{}'), 0) + coalesce(pg_column_size(b.headers || '{}'), 0)
            + coalesce(octet_length(b.body_prefix), 0)::bigint * b.messages) / 1024 into load
        from ferryman.queued_batch b where b.lane = lane and b.stage = '{stage}' and b.first_position > after;
    end if;
    return case when load <= most then load end;
end $$;

-- Gives each message of the queued batches at these positions a row of its own, so that it can be handled alone.
create or replace function ferryman.unpack_{stage}(lane integer, batch_positions bigint[]) returns void
language plpgsql set enable_seqscan = off set jit = off as $$
#variable_conflict use_variable
begin
    with b as (
        delete from ferryman.queued_batch q
        where q.lane = lane and q.stage = '{stage}' and q.first_position = any (batch_positions) returning q.*)
    insert into ferryman.to_{stage} ({columns}) select {members} from b;
end $$;

-- Moves rows of the queue to the history, and returns how many were still there. `positions` are in order, and each
-- of the other arrays is null or has an element for each position. `tried` says that the messages were sent or handled.
--
-- They are stored as one batch. A message keeps a row of its own if it is alone, has a journal, can be looked up by
-- a correlation id, or is so large that a batch would save nothing.
create or replace function ferryman.finish_{stage}(
    lane integer, positions bigint[], status text, tried boolean,
    topic text, partitions integer[], offsets bigint[], logs text[], reasons text[]
) returns integer language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan set work_mem = '32MB' as $$
#variable_conflict use_variable
declare
    moved integer;
begin
    with taken as (
        -- A row is found in the sorted array by binary search. A join would be at the mercy of the planner's estimates.
        delete from ferryman.to_{stage} q
        where q.lane = lane and q.position between positions[1] and positions[cardinality(positions)]
            and q.position = positions[width_bucket(q.position, (select positions))]
        returning q.*, width_bucket(q.position, (select positions)) as n
    ),
    finished as materialized (
        select t.id, t.position, t.lane, t.key_hash, t.registered_at, t.key, t.origin, t.via, t.data, t.ready_at, t.body,
            t.content_type, t.state, coalesce(t.topic, topic) as topic, t.raw_key, t.headers, t.type, t.message_id,
            t.reply_to, t.correlation_id, t.sequence, nullif(coalesce(partitions[t.n], t.partition), -1) as partition,
            nullif(coalesce(offsets[t.n], t."offset"), -1) as "offset", t.timestamp, t.requeued, t.forced, t.attempts,
            case when tried then now() else t.last_tried_at end as last_tried_at, null::text as error,
            case when tried then logs[t.n] else t.log end as log,
            case when reasons is null then t.journal else ferryman.noted(t.journal, status, reasons[t.n]) end as journal,
            cardinality(positions) = 1 or reasons is not null or t.journal is not null or t.correlation_id is not null
                or coalesce(octet_length(t.body), 0) + coalesce(octet_length(t.data), 0)
                    + coalesce(octet_length(t.headers), 0) > {largest_batched_message} as alone
        from taken t
    ),
    as_rows as (
        insert into ferryman.{direction}_history ({columns}, status, finished_at)
        select {columns:m}, status, now() from finished m where m.alone
    ),
    as_batch as (
        insert into ferryman.{direction}_batch
        select {packed}, status, now() from finished m where not m.alone having count(*) > 0
    )
    select count(*), ferryman.add_to_tally(
        lane, status, count(*), min(m.id), max(m.id), sum(date_part('epoch', statement_timestamp() - m.registered_at)))
    into moved from finished m;
    return moved;
end $$;
