-- What the capture triggers call.

-- Registers the keys that one statement changed, as a batch for each lane and each {batch_rows} keys.
create or replace function ferryman.queue_keys(endpoint integer, lanes integer, keys text[]) returns void
language plpgsql set enable_sort = off set jit = off set plan_cache_mode = force_generic_plan as $$
#variable_conflict use_variable
declare
    origin text := nullif(current_setting('ferryman.origin', true), '');
    start integer;
begin
    -- A transaction has its xid before it takes a number: see next_number.
    perform pg_current_xact_id();
    -- A slice of a text array is found by walking the array from its start, so a long one is halved first.
    if cardinality(keys) > 16 * {batch_rows} then
        perform ferryman.queue_keys(endpoint, lanes, keys[:cardinality(keys) / 2]);
        perform ferryman.queue_keys(endpoint, lanes, keys[cardinality(keys) / 2 + 1:]);
        return;
    end if;
    for start in 1 .. cardinality(keys) by {batch_rows} loop
        insert into ferryman.queued_batch (stage, lane, messages, first_id, last_id, first_position, last_position,
            id, position, key_hash, registered_at, key, origin)
        select 'serialize', b.lane, b.n, b.first, b.last, b.first, b.last, b.ids, b.ids, b.hashes,
            array_fill(statement_timestamp(), array[b.n]), b.keys, case when origin is not null then array_fill(origin, array[b.n]) end
        from (
            select ferryman.lane_of(endpoint, lanes, m.hash) as lane, count(*)::integer as n, min(m.id) as first, max(m.id) as last,
                array_agg(m.id) as ids, array_agg(m.hash) as hashes, array_agg(m.key) as keys
            from (
                select nextval('ferryman.message_number') as id, hashtext(k.key) as hash, k.key
                from (select unnest(keys[start:start + {batch_rows} - 1])) k (key)
            ) m group by 1
        ) b;
    end loop;
end $$;
