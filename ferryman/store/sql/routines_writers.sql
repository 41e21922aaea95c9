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
begin
    select * into e from ferryman.endpoint p where p.kind = 'producer' and p.name = producer and not p.retired;
    if not found then
        -- During a deploy, the application's old release still uses the old name.
        select * into e from ferryman.endpoint p where p.kind = 'producer' and producer = any (p.former_names) and not p.retired;
    end if;
    if not found then
        refusal := format('there is no producer "%s"; add it to the settings and run `ferryman migrate`', producer);
        return next;
        return;
    end if;
    for m.key, m.raw_key, m.body, m.data, m.headers, m.topic, m.type, m.content_type, m.reply_to, m.correlation_id, deleted in
        select r.key, decode(r.raw_key, 'base64'), decode(r.body, 'base64'), r.data, decode(r.headers, 'base64'),
            r.topic, r.type, r.content_type, r.reply_to, r.correlation_id, r.deleted
        from json_to_recordset(messages) as r (key text, raw_key text, body text, data text, headers text,
            topic text, type text, content_type text, reply_to text, correlation_id text, deleted boolean)
    loop
        size := coalesce(octet_length(m.body), octet_length(m.data));
        m.lane := 0;
        if size > e.max_body then
            refusal := format('a body of %s bytes is over the limit of %s; raise Settings(max_body=)', size, e.max_body);
        elsif num_nonnulls(m.body, m.data, nullif(deleted, false)) > 1 then
            refusal := 'give only one of body, data and deleted';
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
    end loop;

    -- Many ready bodies are queued as batches. A message that can be looked up by its correlation id needs a row.
    if cardinality(accepted) >= {smallest_queued_batch} * e.lanes then
        as_batches := not exists (select from unnest(accepted) a where a.body is null or a.correlation_id is not null);
    end if;
    foreach m in array accepted loop
        id := null;
        if m.lane is not null then
            m.key_hash := hashtext(coalesce(m.key, random()::text));
            m.lane := ferryman.lane_of(e.id, e.lanes, m.key_hash);
            m.registered_at := clock_timestamp();
            m.origin := nullif(current_setting('ferryman.origin', true), '');
            if m.body is not null then
                m.ready_at := m.registered_at;
                m.state := e.latest and m.key is not null;
            end if;
            -- A ready body must not pass what is still to be serialized for its key. An old snapshot cannot tell.
            -- Nor may it be sent while a crash could still undo its commit. The serializer's commit makes it durable.
            if m.body is null or e.screened or current_setting('synchronous_commit') in ('off', 'local') or m.key is not null and (
                current_setting('transaction_isolation') <> 'read committed'
                or ferryman.awaits_serializer(m.lane, m.key_hash, e.captures and not e.latest)
            ) then
                m.id := ferryman.next_number();
                m.position := m.id;
                insert into ferryman.to_serialize select (m).*;
            else
                m.id := ferryman.next_number();
                m.position := m.id;
                if as_batches then
                    ready := array_append(ready, m);
                else
                    insert into ferryman.to_publish select (m).*;
                end if;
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

create or replace function ferryman.enqueue(
    producer text, key text default null, body text default null, data json default null, headers json default null,
    type text default null, topic text default null, reply_to text default null, correlation_id text default null,
    content_type text default null, deleted boolean default false, bytes bytea default null
) returns bigint language plpgsql as $$
declare
    result record;
begin
    select * into result from ferryman.register(producer, json_build_array(json_build_object(
        'key', key, 'body', encode(coalesce(convert_to(body, 'UTF8'), bytes), 'base64'), 'data', data::text,
        'type', type, 'topic', topic, 'reply_to', reply_to, 'correlation_id', correlation_id,
        'content_type', content_type, 'deleted', deleted,
        -- Headers are stored as a MessagePack list of pairs.
        'headers', (
            select encode(decode('dd', 'hex') || int4send(count(*)::integer) || string_agg(
                decode('92db', 'hex') || int4send(octet_length(n)) || n
                || coalesce(decode('c6', 'hex') || int4send(octet_length(v)) || v, decode('c0', 'hex')), ''), 'base64')
            from json_each_text(headers) h, convert_to(h.key, 'UTF8') n, convert_to(h.value, 'UTF8') v
        ))));
    if result.refusal is not null then
        raise exception using errcode = 'invalid_parameter_value', message = result.refusal;
    end if;
    return result.id;
end $$;

-- A third argument of type json or jsonb is source data, and one of type bytea is a ready body.
create or replace function ferryman.enqueue(text, text, json) returns bigint language sql as $$
    select ferryman.enqueue($1, $2, data => $3)
$$;
create or replace function ferryman.enqueue(text, text, jsonb) returns bigint language sql as $$
    select ferryman.enqueue($1, $2, data => $3::json)
$$;
create or replace function ferryman.enqueue(text, text, bytea) returns bigint language sql as $$
    select ferryman.enqueue($1, $2, bytes => $3)
$$;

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
