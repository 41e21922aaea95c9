-- Changes that hold a row as it was and as it became, for `Table(before=True)`. Such a message's data is
--
--     {"$change":[TRANSACTION,LENGTH],"before":ROW,"after":ROW}
--
-- where a row that does not exist is null. LENGTH is that of the first row, so that the two can be taken apart without
-- parsing them. PostgreSQL's JSON operators would refuse some texts that a json column accepts.

create or replace function ferryman.change_data(before text, after text) returns text language sql stable as $$
    select '{"$change":[' || pg_current_xact_id()::text || ',' || length(before)::text || '],"before":' || before
        || ',"after":' || after || '}'
$$;

create or replace function ferryman.is_change(data text) returns boolean language sql immutable as $$
    select starts_with(data, '{"$change":[') is true
$$;

create or replace function ferryman.row_before(data text) returns text language sql immutable as $$
    select substr(data, strpos(data, ']') + 11, split_part(split_part(left(data, 60), ']', 1), ',', 2)::integer)
$$;

create or replace function ferryman.row_after(data text) returns text language sql immutable as $$
    select left(substr(data, strpos(data, ']') + 20 + split_part(split_part(left(data, 60), ']', 1), ',', 2)::integer), -1)
$$;

-- Registers one statement's changes, in order. A change of null stands for a row that is to be read later.
create or replace function ferryman.queue_changes(endpoint integer, lanes integer, keys text[], changes text[]) returns void
language plpgsql set enable_sort = off set jit = off set plan_cache_mode = force_generic_plan as $$
#variable_conflict use_variable
declare
    origin text := nullif(current_setting('ferryman.origin', true), '');
    first_number text := 'ferryman.first_change_' || endpoint;
    size integer := cardinality(keys);
    bytes integer;
begin
    -- It tells this transaction's later triggers that there are changes which theirs may have to precede.
    if coalesce(current_setting(first_number, true), '') = '' then
        perform set_config(first_number, ferryman.next_number()::text, true);
    end if;
    if size >= {smallest_queued_batch} * lanes and array_position(changes, null) is null then
        bytes := pg_column_size(changes || '{}');
    end if;
    if bytes is null or bytes / size > 8192 then
        insert into ferryman.to_serialize (id, position, lane, key_hash, registered_at, key, origin, data)
        select m.id, m.id, ferryman.lane_of(endpoint, lanes, hashtext(m.key)), hashtext(m.key), statement_timestamp(),
            m.key, origin, m.data
        from (select ferryman.next_number() as id, unnest(keys) as key, unnest(changes) as data) m;
    elsif size > {encoded_rows} or bytes > {batch_bytes} then
        perform ferryman.queue_changes(endpoint, lanes, keys[:size / 2], changes[:size / 2]);
        perform ferryman.queue_changes(endpoint, lanes, keys[size / 2 + 1:], changes[size / 2 + 1:]);
    else
        insert into ferryman.queued_batch (stage, lane, messages, first_id, last_id, first_position, last_position,
            id, position, key_hash, registered_at, key, origin, data)
        select 'serialize', b.lane, b.n, b.first, b.last, b.first, b.last, b.ids, b.ids, b.hashes,
            array_fill(statement_timestamp(), array[b.n]), b.keys,
            case when origin is not null then array_fill(origin, array[b.n]) end, b.changes
        from (
            select ferryman.lane_of(endpoint, lanes, m.hash) as lane, count(*)::integer as n, min(m.id) as first, max(m.id) as last,
                array_agg(m.id) as ids, array_agg(m.hash) as hashes, array_agg(m.key) as keys, array_agg(m.data) as changes
            from (
                select nextval('ferryman.message_number') as id, hashtext(k.key) as hash, k.key, k.data
                from (select unnest(keys), unnest(changes)) k (key, data)
            ) m group by 1
        ) b;
    end if;
end $$;

-- Puts the changes of a transaction in the order in which they happened, when their triggers fired in another.
--
-- If an application's trigger changes a row again, that change is registered before the one that caused it. Call this
-- once the earlier change has been queued too. For each key, `afters` has the row that it wrote and `present` the row
-- that the table has now. The changes that lead from one to the other move to the end. If there are none, the row is
-- read later, so that the key's last message is right in any case.
create or replace function ferryman.reorder_changes(endpoint integer, lanes integer, keys text[], afters text[], present text[])
returns void language plpgsql set enable_seqscan = off set jit = off as $$
#variable_conflict use_variable
declare
    own text := '{"$change":[' || pg_current_xact_id()::text || ',';
    since bigint := current_setting('ferryman.first_change_' || endpoint)::bigint;
    it record;
    places bigint[];
    changes text[];
    start integer;
    last integer;
begin
    perform ferryman.unpack_serialize(l, array(
        select b.first_position from ferryman.queued_batch b
        where b.lane = l and b.stage = 'serialize' and b.first_position > since and starts_with(b.data[1], own)))
    from generate_series(ferryman.lane_of(endpoint, lanes, 0), ferryman.lane_of(endpoint, lanes, lanes - 1)) l;
    for it in
        select *, ferryman.lane_of(endpoint, lanes, hashtext(key)) as lane from unnest(keys, afters, present) k (key, after, present)
    loop
        select array_agg(q.position order by q.position), array_agg(q.data order by q.position) into places, changes
        from ferryman.to_serialize q
        where q.key_hash = hashtext(it.key) and q.lane + 0 = it.lane and q.position + 0 > since and q.key = it.key
            and q.data is not null and starts_with(q.data, own);
        last := cardinality(places) - 1;  -- the one before the change that has just been queued
        continue when coalesce(last, 0) = 0;
        start := (select max(n) from generate_series(1, last) n where ferryman.row_before(changes[n]) = it.after);
        if start is not null and ferryman.row_after(changes[last]) = it.present then
            delete from ferryman.to_serialize q where q.lane = it.lane and q.position = any (places[start:last]);
            for n in start .. last loop
                perform ferryman.queue_changes(endpoint, lanes, array[it.key], changes[n:n]);
            end loop;
        else
            perform ferryman.queue_changes(endpoint, lanes, array[it.key], array[null]);
        end if;
    end loop;
end $$;

-- Gives the change that supersedes those at `positions` the earlier row of the first of them.
create or replace function ferryman.fold_changes(lane integer, positions bigint[]) returns void
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
#variable_conflict use_variable
declare
    it record;
begin
    for it in
        select q.key_hash, q.key, min(q.position) as first, max(q.position) as last from ferryman.to_serialize q
        where q.lane = lane and q.position = any (positions) and ferryman.is_change(q.data) group by 1, 2
    loop
        update ferryman.to_serialize q set data = ferryman.change_data(
            (select ferryman.row_before(f.data) from ferryman.to_serialize f where f.lane = lane and f.position = it.first),
            ferryman.row_after(q.data))
        where q.lane = lane and q.position = (
            select min(k.position + 0) from ferryman.to_serialize k
            where k.key_hash = it.key_hash and k.lane + 0 = lane and k.position + 0 > it.last and k.key = it.key
                and k.data is not null and ferryman.is_change(k.data));
    end loop;
end $$;
