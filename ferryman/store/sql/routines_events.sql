-- Starting events, and waking the runs that wait for them.

-- One of an event's parameters as text: that with this very name, or else that at this path, as in data.lines[0]["a.b"].
create or replace function ferryman.event_param(params json, field text) returns text
language plpgsql immutable as $$
declare
    -- No operator reads a document that has a NUL anywhere.
    readable json := replace(params::text, E'\\u0000', E'\\u0001');
begin
    return coalesce(readable ->> field, readable #>> array(
        select coalesce(name[1], name[2], name[3])
        from regexp_matches(field, E'\\["([^"]*)"\\]|\\[''([^'']*)''\\]|([^].[]+)', 'g') name));
end $$;

-- What a wait and its signal have in common. Values are compared as text, so 42 matches "42".
create or replace function ferryman.subject_of(event text, fields text[], params json) returns text
language plpgsql stable as $$
begin
    return md5(row(event, fields, array(select ferryman.event_param(params, field) from unnest(fields) field))::text);
end $$;

-- A run's key: its flow's name, a colon and its business key. Null if the event lacks a part of that.
create or replace function ferryman.run_key(flow text, pieces text[], params json) returns text
language plpgsql immutable as $$
declare
    parts text[] := array(
        select case left(piece, 1) when '$' then nullif(ferryman.event_param(params, substr(piece, 2)), '')
            else substr(piece, 2) end
        from unnest(pieces) piece);
    whole text := array_to_string(parts, '');
begin
    if array_position(parts, null) is not null then
        return null;
    end if;
    -- An index cannot hold a long text.
    return flow || ':' || case when length(whole) > 300 then left(whole, 260) || md5(whole) else whole end;
end $$;

-- The bounds of the arrival of the message that this transaction handles, which the deserialize stage sets.
create or replace function ferryman.arrival() returns timestamptz[] language sql stable as $$
    select nullif(current_setting('ferryman.arrival', true), '')::timestamptz[]
$$;

-- The ids of the jobs started, or null if there is no such event. It never raises, so the caller's transaction lives on.
-- If a run has the business key already, its id stands for that of a new one.
create or replace function ferryman.start_event(event_name text, event_params json) returns bigint[]
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    started bigint[];
    arrival timestamptz[] := ferryman.arrival();
    it ferryman.reaction;
    business_key text;
    one bigint;
begin
    for it in select * from ferryman.reaction where event = event_name order by kind, position, name loop
        business_key := case when it.key is not null then ferryman.run_key(it.name, it.key, event_params) end;
        one := null;
        while one is null loop
            insert into ferryman.job (kind, name, event, pool, priority, params, definition, step, key, arrived_at)
            values (it.kind, it.name, it.event, it.pool, it.priority, event_params, it.definition, it.step, business_key,
                arrival[1])
            on conflict do nothing returning id into one;
            if one is null then
                insert into ferryman.job_repeat (job)
                select id from ferryman.job where kind = 'flow' and key = business_key returning job into one;
            end if;
        end loop;
        started := started || one;
    end loop;
    insert into ferryman.signal (subject, payload, earliest, latest)
    select ferryman.subject_of(event, fields, event_params), event_params, arrival[1], arrival[2] from ferryman.awaited
    where event = event_name and event <> '';
    if started is null and (found or exists (select from ferryman.event where name = event_name and not retired)) then
        return '{}';
    end if;
    return started;
end $$;

create or replace function ferryman.event_names() returns setof text
language sql stable security definer set search_path = pg_catalog, pg_temp as $$
    select name from ferryman.event where not retired
$$;

create or replace function ferryman.emit(name text, params text default '{}') returns bigint[] language plpgsql as $$
declare
    given json := coalesce(params, '{}');
    started bigint[];
begin
    if json_typeof(given) <> 'object' then
        raise invalid_parameter_value using message = format('event "%s": the parameters must be a JSON object', name);
    end if;
    started := ferryman.start_event(name, given);
    if started is null then
        raise invalid_parameter_value using
            message = format('there is no event "%s"; add it to the settings and run `ferryman migrate`', name);
    end if;
    return started;
end $$;
create or replace function ferryman.emit(text, json) returns bigint[] language sql as $$
    select ferryman.emit($1, $2::text)
$$;
create or replace function ferryman.emit(text, jsonb) returns bigint[] language sql as $$
    select ferryman.emit($1, $2::text)
$$;

create or replace function ferryman.signal_replies(correlation_ids text[], payloads text[]) returns void
language sql security definer set search_path = pg_catalog, pg_temp as $$
    insert into ferryman.signal (subject, payload, earliest)
    select md5('reply ' || id), payload::json, (ferryman.arrival())[1]
    from unnest(correlation_ids, payloads) as reply (id, payload)
    where exists (select from ferryman.awaited where event = '')
$$;

-- A signal and its wait may commit in either order, neither seeing the other. So each is matched once more after its
-- commit, by one caller at a time, and whichever is matched later finds the other.
create or replace function ferryman.deliver_signals() returns void
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off set enable_mergejoin = off
set jit = off as $$
begin
    if not (exists (select from ferryman.signal where fresh) or exists (select from ferryman.job_wait where fresh)) then
        return;
    elsif not pg_try_advisory_xact_lock(hashtext('ferryman.signals')) then
        return;
    end if;
    with signals as (
        update ferryman.signal set fresh = false
        where id = any (array(select id from ferryman.signal where fresh order by id limit 5000)) returning subject
    ), waits as (
        update ferryman.job_wait set fresh = false
        where job = any (array(select job from ferryman.job_wait where fresh limit 5000 for update skip locked))
        returning *
    )
    update ferryman.job set status = 'queued', due_at = clock_timestamp()
    where status || '' = 'waiting' and id = any (array(
        select job from ferryman.job_wait where subject = any (array(select subject from signals))
        union all
        select job from waits w where exists (
            select from ferryman.signal s where s.subject = w.subject and s.at >= w.since and s.id <> all (w.seen))));
    delete from ferryman.signal where id = any (array(
        select id from ferryman.signal s where not fresh and at < now() - interval '1 day'
            and not exists (
                select from ferryman.job_wait w where w.subject = s.subject and s.at >= w.since and s.id <> all (w.seen))
        order by at limit 5000));
end $$;

-- They write with the owner's rights, so a role that only reads the registers must not have them.
revoke all on function ferryman.start_event, ferryman.signal_replies from public;
