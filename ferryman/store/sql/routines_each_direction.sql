-- The history of one register. These are defined once for outgoing messages and once for incoming ones.

-- Adds a batch to the history, and counts its messages.
create or replace function ferryman.archive_{direction}(b ferryman.batch, status text) returns void language plpgsql as $$
#variable_conflict use_variable
begin
    insert into ferryman.{direction}_batch select (b).*, status, now();
    perform ferryman.add_to_tally(b.lane, status, b.messages, b.first_id, b.last_id, (
        select sum(date_part('epoch', statement_timestamp() - registered)) from (select unnest(b.registered_at)) m (registered)));
end $$;

-- The messages of the finished batches, a row for each. A condition on the columns that begin with batch_ passes
-- over whole batches, and can use their indexes.
create or replace view ferryman.{direction}_in_batch as
select b.status, b.finished_at, b.lane, b.messages as batch_messages, b.first_id as batch_first_id,
    b.last_id as batch_last_id, b.last_position as batch_last_position, b.key_hash as batch_key_hashes, m.*
from ferryman.{direction}_batch b, lateral ({lazy_members}) m;

-- Every finished message, whether it has a row of its own or is in a batch.
create or replace view ferryman.{direction}_finished as
select {columns}, status, finished_at from ferryman.{direction}_history
union all select {columns}, status, finished_at from ferryman.{direction}_in_batch;

-- The newest of an endpoint's batched messages with one of these keys and this status, for each topic and kind.
-- Only batches that reach above both `after_id` and `after_position` are opened.
create or replace function ferryman.newest_batched_{direction}(
    endpoint integer, status text, hashes integer[], after_id bigint, after_position bigint
) returns table (
    id bigint, "position" bigint, id_at_position bigint, lane integer, key_hash integer, key text,
    topic text, raw_key bytea, via text, state boolean, ready_at timestamptz
) language plpgsql stable set enable_seqscan = off set enable_bitmapscan = on set jit = off
set plan_cache_mode = force_custom_plan as $$
#variable_conflict use_variable
begin
    return query
    select max(m.id), max(m.position), (max(array[m.position, m.id]))[2], m.lane, m.key_hash, m.key,
        m.topic, m.raw_key, m.via, m.state, max(m.ready_at)
    from ferryman.{direction}_in_batch m
    where m.status = status and m.lane between endpoint * {lanes_per_endpoint} and (endpoint + 1) * {lanes_per_endpoint} - 1
        and m.batch_last_id + 0 > after_id and m.batch_last_position > after_position and m.key_hash = any (hashes)
        and (m.batch_messages < {smallest_unindexed_batch} and m.batch_key_hashes && hashes
            or m.batch_messages >= {smallest_unindexed_batch} and ferryman.has_any(m.batch_key_hashes, hashes))
    group by m.lane, m.key_hash, m.key, m.topic, m.raw_key, m.via, m.state, m.ready_at is null;
end $$;

-- Takes finished messages out of their batches and gives each a row of its own, which can be moved or changed.
-- The batches are written again without them, so no copy of a body stays behind.
create or replace function ferryman.unpack_{direction}(ids bigint[]) returns void
language plpgsql set enable_seqscan = off set jit = off as $$
#variable_conflict use_variable
declare
    b ferryman.{direction}_batch;
    rest ferryman.batch;
begin
    for b in
        select * from ferryman.{direction}_batch h where h.last_id = any (array(
            select distinct found.last_id from unnest(ids) wanted, lateral (
                select h.last_id from ferryman.{direction}_batch h
                where int8range(h.first_id, h.last_id, '[]') @> wanted offset 0) found))
        and exists (select from unnest(h.id) member where member in (select unnest(ids)))
        order by h.last_id for update
    loop
        with members as materialized (select {members}),
        unpacked as (
            insert into ferryman.{direction}_history ({columns}, status, finished_at)
            select m.*, b.status, b.finished_at from members m where m.id in (select unnest(ids))
        )
        select {packed} into rest from members m where m.id not in (select unnest(ids));
        if rest.messages = 0 then
            delete from ferryman.{direction}_batch h
            where (h.last_id, h.status, h.finished_at) = (b.last_id, b.status, b.finished_at);
        else
            -- The bounds stay, so that a second caller who waits for this row still finds it.
            rest.first_id := b.first_id;
            rest.last_id := b.last_id;
            update ferryman.{direction}_batch h set ({batch_columns}) = (select (rest).*)
            where (h.last_id, h.status, h.finished_at) = (b.last_id, b.status, b.finished_at);
        end if;
    end loop;
end $$;
