-- What the application's transactions call. It runs with the owner's rights, so a writer needs none on the registers.

create or replace function ferryman.is_incoming() returns boolean language sql stable as $$
    select coalesce(current_setting('ferryman.origin', true), '') <> ''
$$;

-- Returns nothing but the reason when it refuses, so that a caller who catches the error still has a live transaction.
create or replace function ferryman.register(producer text, messages json, out id bigint, out refusal text)
returns setof record language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
#variable_conflict use_variable
declare
    e ferryman.endpoint;
    m ferryman.message;
    accepted ferryman.message[] := '{}';
    ready ferryman.message[] := '{}';
    as_batches boolean := false;
    deleted boolean;
    size bigint;
    delay float8;
    due timestamptz;
    dues timestamptz[] := '{}';
    n integer := 0;
    any_overdue boolean;
begin
    select * into e from ferryman.endpoint p where p.kind = 'producer' and p.name = producer and not p.retired;
    if not found then
        -- During a deploy, the application's old release still uses the old name. The present name is tried
        -- again, because a rollback of the rename may have committed since the statement above.
        select * into e from ferryman.endpoint p
        where p.kind = 'producer' and producer = any (p.name || p.former_names) and not p.retired;
    end if;
    if not found then
        refusal := format('there is no producer "%s"; add it to the settings and run `ferryman migrate`', producer);
        return next;
        return;
    end if;
    for m.key, m.raw_key, m.body, m.data, m.headers, m.topic, m.type, m.content_type, m.reply_to, m.correlation_id,
        deleted, delay, due
    in
        select r.key, decode(r.raw_key, 'base64'), decode(r.body, 'base64'), r.data, decode(r.headers, 'base64'),
            r.topic, r.type, r.content_type, r.reply_to, r.correlation_id, r.deleted, r.delay, r.at
        from json_to_recordset(messages) as r (key text, raw_key text, body text, data text, headers text,
            topic text, type text, content_type text, reply_to text, correlation_id text, deleted boolean,
            delay float8, at timestamptz)
    loop
        size := coalesce(octet_length(m.body), octet_length(m.data));
        m.lane := 0;
        if size > e.max_body then
            refusal := format('a body of %s bytes is over the limit of %s; raise Settings(max_body=)', size, e.max_body);
        elsif num_nonnulls(m.body, m.data, nullif(deleted, false)) > 1 then
            refusal := 'give only one of body, data and deleted';
        elsif delay is not null and due is not null then
            refusal := 'give only one of delay and at';
        elsif delay not between 0 and 100 * 366 * 86400::float8 then
            refusal := format('the delay must be from 0 seconds to 100 years, not %s seconds', delay);
        elsif due > now() + interval '100 years' then
            refusal := format('at must be within 100 years, not %s', due);
        elsif size is null and m.key is null then
            refusal := 'a message needs a body, data or a key';
        elsif deleted then
            m.data := 'null';
        elsif size is null and not e.captures then
            refusal := 'it has no source to read, so give a body or data, or deleted for a tombstone';
        elsif size is null then
            begin
                execute format('select ferryman.%I($1)', 'key_' || e.id) into m.key using m.key;
            exception when data_exception then
                refusal := format('"%s" is not one of its keys: %s', m.key, sqlerrm);
            end;
            if m.key is null or exists (select from ferryman.paused p where p.endpoint = e.id and p.stage = 'register') then
                m.lane := null;
            end if;
        end if;
        if refusal is not null then
            refusal := format('producer "%s": %s', producer, refusal);
            return next;
            return;
        end if;
        accepted := array_append(accepted, m);
        dues := array_append(dues, coalesce(due, clock_timestamp() + make_interval(secs => delay)));
    end loop;
    -- A captured change would pass a message that waited behind a due one, so a producer that captures has none wait.
    any_overdue := not e.captures and ferryman.has_overdue_delays(e.id, e.lanes);

    -- Many ready bodies are queued as batches. A message that can be looked up by its correlation id needs a row.
    if cardinality(accepted) >= {smallest_queued_batch} * e.lanes then
        as_batches := not exists (select from unnest(accepted) a where a.body is null or a.correlation_id is not null);
    end if;
    foreach m in array accepted loop
        id := null;
        n := n + 1;
        if m.lane is not null then
            m.key_hash := hashtext(coalesce(m.key, random()::text));
            m.lane := ferryman.lane_of(e.id, e.lanes, m.key_hash);
            m.registered_at := clock_timestamp();
            m.origin := nullif(current_setting('ferryman.origin', true), '');
            if m.body is not null then
                m.ready_at := m.registered_at;
                m.state := e.latest and m.key is not null;
            end if;
            m.id := ferryman.next_number();
            due := case when dues[n] > m.registered_at then dues[n] end;
            -- A delayed message that is due comes first, even if no worker has put it in the queue yet.
            if any_overdue and due is null and m.key is not null and ferryman.has_overdue_delay(m.lane, m.key_hash) then
                due := m.registered_at;
            end if;
            m.position := case when due is null then m.id end;
            if due is not null then
                insert into ferryman.parked ({columns}, stage, status, due_at) select (m).*, 'serialize', 'delayed', due;
            -- A ready body must not pass what is still to be serialized for its key. An old snapshot cannot tell.
            -- Nor may it be sent while a crash could still undo its commit. The serializer's commit makes it durable.
            elsif m.body is null or e.screened or current_setting('synchronous_commit') in ('off', 'local') or m.key is not null and (
                current_setting('transaction_isolation') <> 'read committed'
                or ferryman.awaits_serializer(m.lane, m.key_hash, e.captures and not e.latest)
            ) then
                insert into ferryman.to_serialize select (m).*;
            elsif as_batches then
                ready := array_append(ready, m);
            else
                insert into ferryman.to_publish select (m).*;
            end if;
            id := m.id;
        end if;
        return next;
    end loop;
    if as_batches then
        perform ferryman.queue_messages(ready);
    end if;
end $$;

-- Using the schema, as a reader of the registers must, is no right to send.
revoke all on function ferryman.register from public;

-- Captured keys are not indexed, so a producer that sends each of them is always taken to have one waiting.
create or replace function ferryman.awaits_serializer(lane integer, key_hash integer, unindexed boolean) returns boolean
language plpgsql set enable_seqscan = off set jit = off as $$
begin
    return unindexed or exists (
        select from ferryman.to_serialize q
        where q.key_hash = $2 and q.lane + 0 = $1 and (q.data is not null or q.ready_at is not null)
    ) or exists (
        select from ferryman.parked p
        where p.lane = $1 and p.stage = 'serialize' and p.key_hash = $2 and p.position is not null
    );
end $$;

-- Whether a producer has delayed messages that are due, and not in their queue yet.
create or replace function ferryman.has_overdue_delays(endpoint integer, lanes integer) returns boolean
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
    moment timestamptz := clock_timestamp();
begin
    return exists (select from generate_series(ferryman.first_lane(endpoint), ferryman.first_lane(endpoint) + lanes - 1) l (id), lateral (
        select from ferryman.parked p where p.status = 'delayed' and p.lane = l.id and p.due_at <= moment
        order by p.due_at, p.id limit 1) due);
end $$;

-- The same for one key.
create or replace function ferryman.has_overdue_delay(lane integer, key_hash integer) returns boolean
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
    moment timestamptz := clock_timestamp();
begin
    return exists (
        select from ferryman.parked p
        where p.status = 'delayed' and p.key_hash = $2 and p.lane + 0 = $1 and p.due_at <= moment);
end $$;

-- Sets which producers this transaction's writes are kept from, and returns what was set before.
-- Deferred triggers fire first, so that each runs under the setting that its write was made under.
create or replace function ferryman.swap_suppressed(producers text) returns text language plpgsql as $$
declare
    before text := coalesce(current_setting('ferryman.suppressed', true), '');
    deferred text;
begin
    select string_agg(distinct format('%I.%I', nspname, conname), ', ') into deferred
    from pg_constraint c join pg_namespace n on n.oid = connamespace
    where contype = 't' and condeferred and has_schema_privilege(n.oid, 'usage');
    if deferred is not null then
        execute format('set constraints %1$s immediate; set constraints %1$s deferred', deferred);
    end if;
    perform set_config('ferryman.suppressed', producers, true);
    return before;
end $$;

create or replace function ferryman.producer_names() returns setof text
language sql stable security definer set search_path = pg_catalog, pg_temp as $$
    select unnest(name || former_names) from ferryman.endpoint where kind = 'producer'
$$;

-- Once for each transaction and table: a broken filter must not write an error for every row.
create or replace function ferryman.record_capture_error(endpoint integer, table_name text, error text) returns void
language plpgsql as $$
declare
    recorded text := coalesce(current_setting('ferryman.capture_errors', true), '');
    this text := format('(%s %s)', endpoint, table_name);
begin
    if strpos(recorded, this) = 0 then
        insert into ferryman.capture_error (endpoint, table_name, error) values ($1, $2, left($3, 2000));
        perform set_config('ferryman.capture_errors', recorded || this, true);
    end if;
end $$;
