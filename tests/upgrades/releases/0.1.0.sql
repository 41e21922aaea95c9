-- Made by `python -m tests.upgrades.record`.
SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

CREATE SCHEMA ferryman;


CREATE TYPE ferryman.message AS (
	id bigint,
	"position" bigint,
	lane integer,
	key_hash integer,
	registered_at timestamp with time zone,
	key text,
	origin text,
	via text,
	data text,
	ready_at timestamp with time zone,
	body bytea,
	content_type text,
	state boolean,
	topic text,
	raw_key bytea,
	headers bytea,
	type text,
	message_id text,
	reply_to text,
	correlation_id text,
	sequence bigint,
	partition integer,
	"offset" bigint,
	"timestamp" timestamp with time zone,
	requeued boolean,
	forced boolean,
	attempts integer,
	last_tried_at timestamp with time zone,
	error text,
	log text,
	journal jsonb
);


CREATE FUNCTION ferryman.awaits_serializer(lane integer, key_hash integer, unindexed boolean) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
begin
    return unindexed or exists (
        select from ferryman.to_serialize q
        where q.key_hash = $2 and q.lane + 0 = $1 and (q.data is not null or q.ready_at is not null)
    ) or exists (
        select from ferryman.parked p
        where p.lane = $1 and p.stage = 'serialize' and p.key_hash = $2 and p.position is not null
    );
end $_$;


CREATE FUNCTION ferryman.capture_1_0() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'public', 'pg_temp'
    SET jit TO 'off'
    SET "TimeZone" TO 'UTC'
    SET "DateStyle" TO 'ISO, YMD'
    SET "IntervalStyle" TO 'iso_8601'
    SET extra_float_digits TO '1'
    SET bytea_output TO 'hex'
    SET lc_monetary TO 'C'
    SET row_security TO 'off'
    AS $$#variable_conflict use_column
declare
    _keys text[];
    _rows text[];
    _few text[];
begin
    if string_to_array(current_setting('ferryman.suppressed', true), ',') && array['*', E'items']
    then
        return null;
    end if;
    
    begin
        if tg_op = 'UPDATE' then
            _few := array(select array[_key, _row, _sign::text] from (select "item"."id"::text collate "C" as _key, row("item".*)::text collate "C" as _row, -1 as _sign from _old as "item" where "item"."id" is not null union all select "item"."id"::text collate "C" as _key, row("item".*)::text collate "C" as _row, 1 as _sign from _new as "item" where "item"."id" is not null) _sides limit 3);
            if array_length(_few, 1) = 2 and _few[1][1] = _few[2][1] and _few[1][3] <> _few[2][3] then
                _keys := case when _few[1][2] <> _few[2][2] then array[_few[1][1]] end;
            else
                _keys := array(select distinct _key from (select "item"."id"::text collate "C" as _key, row("item".*)::text collate "C" as _row, -1 as _sign from _old as "item" where "item"."id" is not null union all select "item"."id"::text collate "C" as _key, row("item".*)::text collate "C" as _row, 1 as _sign from _new as "item" where "item"."id" is not null) _sides group by _key, _row having sum(_sign) <> 0);
            end if;
        elsif tg_op = 'INSERT' then
            _keys := array(select "item"."id"::text from _new as "item" where "item"."id" is not null);
        elsif tg_op = 'DELETE' then
            _keys := array(select "item"."id"::text from _old as "item" where "item"."id" is not null);
        else
            execute E'select array(select distinct "item"."id"::text from only ' || tg_relid::regclass::text || E' as "item" where "item"."id" is not null)' into _keys;
            _rows := array_fill('null'::text, array[cardinality(_keys)]);
            if current_setting('transaction_isolation') <> 'read committed' then
                perform ferryman.record_capture_error(1, tg_table_name, 'the table was truncated under an old snapshot, so its newest rows may have no tombstone');
            end if;
        end if;
    exception
        when transaction_rollback or lock_not_available or insufficient_resources or operator_intervention then
            raise;
        when others then
            perform ferryman.record_capture_error(1, tg_table_name, sqlerrm);
            return null;
    end;
    if cardinality(_keys) > 0 then
        insert into ferryman.to_serialize
            (id, position, lane, key_hash, registered_at, key, origin, via, data)
        select _number, _number, ferryman.lane_of(1, 4, hashtext(_key)), hashtext(_key),
            statement_timestamp(), _key, nullif(current_setting('ferryman.origin', true), ''), null, _row
        from (
            select ferryman.next_number() as _number, unnest(_keys) as _key,
                null as _row
            where not exists (select from ferryman.pause where stage = 'register' and target in (E'*', E'broker:main', E'producer:items'))
        ) _changes;
    end if;
    return null;
end$$;


CREATE SEQUENCE ferryman.job_number
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE ferryman.job (
    id bigint DEFAULT nextval('ferryman.job_number'::regclass) NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    event text,
    key text,
    pool text NOT NULL,
    priority integer NOT NULL,
    params json NOT NULL,
    checkpoint json,
    done bigint,
    total bigint,
    definition text,
    step text,
    created_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    started_at timestamp with time zone,
    turns integer DEFAULT 0 NOT NULL,
    stalls integer DEFAULT 0 NOT NULL,
    crashes integer DEFAULT 0 NOT NULL,
    error text,
    journal jsonb,
    status text DEFAULT 'queued'::text NOT NULL,
    due_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    holder text,
    CONSTRAINT job_check CHECK (((holder IS NOT NULL) = (status = 'running'::text))),
    CONSTRAINT job_check1 CHECK (((status <> 'failed'::text) OR (error IS NOT NULL))),
    CONSTRAINT job_status_check CHECK ((status = ANY (ARRAY['queued'::text, 'running'::text, 'waiting'::text, 'failed'::text])))
)
WITH (fillfactor='80', vacuum_truncate=off, autovacuum_vacuum_scale_factor='0.02', autovacuum_vacuum_threshold='2000', autovacuum_vacuum_cost_delay='0');


CREATE FUNCTION ferryman.claim_job(token text, wanted_pool text, chosen bigint) RETURNS SETOF ferryman.job
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET jit TO 'off'
    AS $$
begin
    if chosen is not null then
        select id into chosen from ferryman.job where id = chosen and status = 'queued' for update skip locked;
    elsif not exists (select from ferryman.pause where stage = 'jobs' and target in ('*', 'pool:' || wanted_pool)) then
        select id into chosen from ferryman.job where pool = wanted_pool and status = 'queued'
        order by priority desc, due_at limit 1 for update skip locked;
    end if;
    if chosen is not null then
        perform set_config('synchronous_commit', 'off', true);
        return query update ferryman.job
        set status = 'running', holder = token, turns = turns + 1, started_at = coalesce(started_at, now())
        where id = chosen returning *;
    end if;
end $$;


CREATE FUNCTION ferryman.close_job(job_id bigint, outcome text, answer json) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
begin
    with gone as (delete from ferryman.job where id = job_id returning *),
        unawaited as (delete from ferryman.job_wait where job = job_id),
        taken as (delete from ferryman.job_step where job = job_id returning number, record)
    insert into ferryman.job_history
    select id, kind, name, event, key, pool, priority, params, done, total, definition, step, created_at, started_at, turns,
        error, journal, answer, (select json_agg(record order by number) from taken), outcome, clock_timestamp()
    from gone;
end $$;


CREATE FUNCTION ferryman.deliver_signals() RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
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


CREATE FUNCTION ferryman.dispatch_jobs(OUT wanting text, OUT queued bigint, OUT working bigint, OUT chosen integer) RETURNS SETOF record
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
begin
    perform set_config('synchronous_commit', 'off', true);
    perform ferryman.wake_jobs();
    insert into ferryman.stage (name, dispatched_at) values ('jobs', now())
    on conflict (name) do update set dispatched_at = now() returning max_workers into chosen;
    select min(pool) into wanting from ferryman.job where status = 'queued';
    while wanting is not null loop
        if not exists (select from ferryman.pause where stage = 'jobs' and target in ('*', 'pool:' || wanting)) then
            select count(*) into queued from (select from ferryman.job where pool = wanting and status = 'queued' limit 64) q;
            select count(*) into working from ferryman.worker where stage = 'jobs' and pool = wanting and expires_at > now();
            return next;
        end if;
        select min(pool) into wanting from ferryman.job where status = 'queued' and pool > wanting;
    end loop;
end $$;


CREATE FUNCTION ferryman.emit(text, json) RETURNS bigint[]
    LANGUAGE sql
    AS $_$
    select ferryman.emit($1, $2::text)
$_$;


CREATE FUNCTION ferryman.emit(text, jsonb) RETURNS bigint[]
    LANGUAGE sql
    AS $_$
    select ferryman.emit($1, $2::text)
$_$;


CREATE FUNCTION ferryman.emit(name text, params text DEFAULT '{}'::text) RETURNS bigint[]
    LANGUAGE plpgsql
    AS $$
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


CREATE FUNCTION ferryman.enqueue(text, text, bytea) RETURNS bigint
    LANGUAGE sql
    AS $_$
    select ferryman.enqueue($1, $2, bytes => $3)
$_$;


CREATE FUNCTION ferryman.enqueue(text, text, json) RETURNS bigint
    LANGUAGE sql
    AS $_$
    select ferryman.enqueue($1, $2, data => $3)
$_$;


CREATE FUNCTION ferryman.enqueue(text, text, jsonb) RETURNS bigint
    LANGUAGE sql
    AS $_$
    select ferryman.enqueue($1, $2, data => $3::json)
$_$;


CREATE FUNCTION ferryman.enqueue(producer text, key text DEFAULT NULL::text, body text DEFAULT NULL::text, data json DEFAULT NULL::json, headers json DEFAULT NULL::json, type text DEFAULT NULL::text, topic text DEFAULT NULL::text, reply_to text DEFAULT NULL::text, correlation_id text DEFAULT NULL::text, content_type text DEFAULT NULL::text, deleted boolean DEFAULT false, bytes bytea DEFAULT NULL::bytea) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
declare
    result record;
begin
    select * into result from ferryman.register(producer, json_build_array(json_build_object(
        'key', key, 'body', encode(coalesce(convert_to(body, 'UTF8'), bytes), 'base64'), 'data', data::text,
        'type', type, 'topic', topic, 'reply_to', reply_to, 'correlation_id', correlation_id,
        'content_type', content_type, 'deleted', deleted,
        -- Headers are stored as a MessagePack list of pairs.
        'headers', (
            select encode('\xdd'::bytea || int4send(count(*)::integer) || string_agg(
                '\x92db'::bytea || int4send(octet_length(n)) || n
                || coalesce('\xc6'::bytea || int4send(octet_length(v)) || v, '\xc0'::bytea), ''), 'base64')
            from json_each_text(headers) h, convert_to(h.key, 'UTF8') n, convert_to(h.value, 'UTF8') v
        ))));
    if result.refusal is not null then
        raise exception using errcode = 'invalid_parameter_value', message = result.refusal;
    end if;
    return result.id;
end $$;


CREATE FUNCTION ferryman.event_names() RETURNS SETOF text
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
    select name from ferryman.event where not retired
$$;


CREATE FUNCTION ferryman.is_incoming() RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    select coalesce(current_setting('ferryman.origin', true), '') <> ''
$$;


CREATE FUNCTION ferryman.key_1(text) RETURNS text
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'public', 'pg_temp'
    SET jit TO 'off'
    SET "TimeZone" TO 'UTC'
    SET "DateStyle" TO 'ISO, YMD'
    SET "IntervalStyle" TO 'iso_8601'
    SET extra_float_digits TO '1'
    SET bytea_output TO 'hex'
    SET lc_monetary TO 'C'
    SET row_security TO 'off'
    AS $_$#variable_conflict use_column
declare
    _key text := (select "item"."id"::text from (select $1::integer as "id") as "item");
begin
    if _key is null then
        raise data_exception using message = 'it must be a JSON array of 1 values';
    end if;
    return case when exists (select from "public"."item" as "item" where "item"."id" = $1::integer and "item"."id" is not null) or not exists (select from "public"."item" as "item" where "item"."id" = $1::integer) then _key end;
end$_$;


CREATE FUNCTION ferryman.lane_of(endpoint integer, lanes integer, key_hash integer) RETURNS integer
    LANGUAGE sql IMMUTABLE
    AS $$
    select endpoint * 64 + (key_hash & 2147483647) % lanes
$$;


CREATE FUNCTION ferryman.next_number() RETURNS bigint
    LANGUAGE sql
    AS $$
    select case when pg_current_xact_id() is not null then nextval('ferryman.message_number') end
$$;


CREATE FUNCTION ferryman.noted(journal jsonb, event text, detail text, who text DEFAULT NULL::text) RETURNS jsonb
    LANGUAGE sql
    AS $$
    select coalesce(journal, '[]') || jsonb_strip_nulls(
        jsonb_build_object('at', clock_timestamp(), 'event', event, 'detail', detail, 'by', who))
$$;


CREATE FUNCTION ferryman.producer_names() RETURNS SETOF text
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
    select name from ferryman.endpoint where kind = 'producer'
$$;


CREATE FUNCTION ferryman.reap() RETURNS void
    LANGUAGE plpgsql
    AS $$
declare
    working text[] := array(
        select application_name from pg_stat_activity
        where datname = current_database() and usename = session_user and application_name like 'ferryman worker %');
begin
    delete from ferryman.worker where token in (
        select token from ferryman.worker where expires_at <= now() for update skip locked);
    perform pg_terminate_backend(pid) from pg_stat_activity
    where application_name = any (working) and datname = current_database() and usename = session_user
        and substr(application_name, 17) not in (select token from ferryman.worker where expires_at > now());
end $$;


CREATE FUNCTION ferryman.record_capture_error(endpoint integer, table_name text, error text) RETURNS void
    LANGUAGE plpgsql
    AS $_$
declare
    recorded text := coalesce(current_setting('ferryman.capture_errors', true), '');
    this text := format('(%s %s)', endpoint, table_name);
begin
    if strpos(recorded, this) = 0 then
        insert into ferryman.capture_error (endpoint, table_name, error) values ($1, $2, left($3, 2000));
        perform set_config('ferryman.capture_errors', recorded || this, true);
    end if;
end $_$;


CREATE FUNCTION ferryman.register(producer text, messages json, OUT id bigint, OUT refusal text) RETURNS SETOF record
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$
#variable_conflict use_variable
declare
    e ferryman.endpoint;
    m ferryman.message;
    accepted ferryman.message[] := '{}';
    deleted boolean;
    size bigint;
begin
    select * into e from ferryman.endpoint p where p.kind = 'producer' and p.name = producer and not p.retired;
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
            if m.body is null or e.screened or m.key is not null and (
                current_setting('transaction_isolation') <> 'read committed'
                or ferryman.awaits_serializer(m.lane, m.key_hash, e.captures and not e.latest)
            ) then
                m.id := ferryman.next_number();
                m.position := m.id;
                insert into ferryman.to_serialize select (m).*;
            else
                m.id := ferryman.next_number();
                m.position := m.id;
                insert into ferryman.to_publish select (m).*;
            end if;
            id := m.id;
        end if;
        return next;
    end loop;
end $_$;


CREATE FUNCTION ferryman.save_job(job_id bigint, token text, new_status text, new_checkpoint json, new_done bigint, new_total bigint, new_step text, new_stalls integer, delay double precision, new_error text, answer json) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
begin
    update ferryman.job set checkpoint = new_checkpoint, done = new_done, total = new_total, step = new_step,
        stalls = new_stalls, error = new_error,
        crashes = case when new_status = 'running' and checkpoint::text is not distinct from new_checkpoint::text
            then crashes else 0 end,
        status = case new_status when 'done' then status else new_status end,
        holder = case when new_status in ('running', 'done') then holder end,
        due_at = case when new_status in ('running', 'done') then due_at when delay is null then 'infinity'
            else clock_timestamp() + make_interval(secs => delay) end
    where id = job_id and holder || '' = token;
    if not found then
        return false;
    elsif new_status = 'done' then
        perform ferryman.close_job(job_id, 'done', answer);
    end if;
    return true;
end $$;


CREATE FUNCTION ferryman.signal_replies(correlation_ids text[], payloads text[]) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
    insert into ferryman.signal (subject, payload)
    select md5('reply ' || id), payload::json from unnest(correlation_ids, payloads) as reply (id, payload)
    where exists (select from ferryman.awaited where event = '')
$$;


CREATE FUNCTION ferryman.start_event(event_name text, event_params json) RETURNS bigint[]
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
declare
    started bigint[];
begin
    with added as (
        insert into ferryman.job (kind, name, event, pool, priority, params, definition, step)
        select kind, name, event, pool, priority, event_params, definition, step
        from ferryman.reaction where event = event_name order by kind, position, name returning id
    ) select array_agg(id) into started from added;
    insert into ferryman.signal (subject, payload)
    select ferryman.subject_of(event, fields, event_params), event_params from ferryman.awaited
    where event = event_name and event <> '';
    if started is null and (found or exists (select from ferryman.event where name = event_name and not retired)) then
        return '{}';
    end if;
    return started;
end $$;


CREATE FUNCTION ferryman.subject_of(event text, fields text[], params json) RETURNS text
    LANGUAGE plpgsql STABLE
    AS $$
begin
    return md5(row(event, fields, array(
        -- No operator reads a document that has a NUL anywhere.
        select replace(params::text, '\u0000', '\u0001')::json ->> field from unnest(fields) field))::text);
end $$;


CREATE FUNCTION ferryman.swap_suppressed(producers text) RETURNS text
    LANGUAGE plpgsql
    AS $_$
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
end $_$;


CREATE TABLE ferryman.lane (
    stage text NOT NULL,
    id integer NOT NULL,
    endpoint integer NOT NULL,
    holder text,
    served_at timestamp with time zone DEFAULT now() NOT NULL,
    cursor bigint DEFAULT 0 NOT NULL,
    watched xid8[] DEFAULT '{}'::xid8[] NOT NULL,
    floors bigint[] DEFAULT '{}'::bigint[] NOT NULL,
    sequence bigint DEFAULT 0 NOT NULL,
    folded_to bigint DEFAULT 0 NOT NULL,
    fold_after timestamp with time zone DEFAULT now() NOT NULL,
    rest_until timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL,
    error text,
    crashes integer DEFAULT 0 NOT NULL,
    suspects integer DEFAULT 0 NOT NULL,
    suspect bigint,
    suspect_runs integer DEFAULT 0 NOT NULL,
    verdict text,
    unreleased integer DEFAULT 0 NOT NULL,
    doubt_due_at timestamp with time zone,
    CONSTRAINT lane_check CHECK ((endpoint = (id / 64))),
    CONSTRAINT lane_stage_check CHECK ((stage = ANY (ARRAY['serialize'::text, 'publish'::text, 'deserialize'::text])))
)
WITH (fillfactor='30');


CREATE FUNCTION ferryman.take_lane(stage text, names text[], token text, standing interval, only_lane integer, suspects integer) RETURNS TABLE(lane ferryman.lane, name text, has_due boolean, has_parked boolean)
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
#variable_conflict use_variable
declare
    candidates ferryman.lane[] := array(
        select l from ferryman.lane l where l.stage = stage and l.id = coalesce(only_lane, l.id) order by l.served_at);
    candidate ferryman.lane;
    place bigint := 0;
begin
    loop
        if standing is null then
            select c.ordinality + place, s.name into place, name
            from unnest(candidates[place + 1:]) with ordinality c, lateral (
                select s.name from ferryman.lane_state s
                where s.stage = c.stage and s.id = c.id
                    and case when s.has_work then s.free and s.open and s.name = any (names) end offset 0) s
            limit 1;
        else
            select c.ordinality + place, s.name into place, name
            from unnest(candidates[place + 1:]) with ordinality c, lateral (
                select s.name from ferryman.lane_state s
                where s.stage = c.stage and s.id = c.id and s.latest and s.free and s.name = any (names)
                    and s.unfolded_since <= now() - standing offset 0) s
            limit 1;
        end if;
        exit when not found;
        candidate := candidates[place];
        -- Unless another worker has been first, or its holder froze while freeing it.
        perform from ferryman.lane l
        where l.stage = stage and l.id = candidate.id and l.served_at = candidate.served_at for update skip locked;
        continue when not found;
        -- A lease need not outlive a crash of the server, so it does not wait for the disk.
        perform set_config('synchronous_commit', 'off', true);
        update ferryman.lane l set
            holder = token,
            served_at = clock_timestamp(),
            unreleased = l.unreleased + 1,
            crashes = l.crashes + (l.holder is not null)::integer,
            suspects = case when l.holder is not null and l.crashes > 0 then suspects else l.suspects end,
            -- In nanoseconds, so that it still rises after a restore from a backup.
            sequence = greatest(l.sequence + 100000, (extract(epoch from clock_timestamp()) * 1e9)::bigint)
        where l.stage = stage and l.id = candidate.id
        returning l.* into candidate;
        lane := candidate;
        has_due := exists (select from ferryman.parked p where p.lane = candidate.id and p.stage = stage and p.due_at <= now());
        has_parked := exists (
            select from ferryman.parked p where p.lane = candidate.id and p.stage = stage and p.position is not null);
        return next;
        return;
    end loop;
end $$;


CREATE FUNCTION ferryman.tick(stages text[], standing interval) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
begin
    perform set_config('synchronous_commit', 'off', true);
    perform ferryman.reap();
    -- A restored or promoted database has other transaction ids, so the cursors start over.
    update ferryman.lane set cursor = 0, watched = '{}', floors = '{}' where stage in (
        select name from ferryman.stage where name = any (stages) and server_started_at <> pg_postmaster_start_time());
    insert into ferryman.stage (name, dispatched_at) select unnest(stages), now()
    on conflict (name) do update set dispatched_at = now(), server_started_at = pg_postmaster_start_time();
    return exists (
        select from ferryman.lane_state
        where stage = any (stages) and (has_work or latest and unfolded_since <= now() - standing));
end $$;


CREATE FUNCTION ferryman.wake_jobs() RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
begin
    update ferryman.job set status = 'queued', holder = null, crashes = crashes + 1
    where id = any (array(
        select id from ferryman.job j where status = 'running'
            and not exists (select from ferryman.worker w where w.token = j.holder and w.expires_at > now())
        for update skip locked));
    update ferryman.job set status = 'queued'
    where id = any (array(
        select id from ferryman.job where status = 'waiting' and due_at <= now()
        order by due_at limit 2000 for update skip locked));
    perform ferryman.deliver_signals();
end $$;


CREATE TABLE ferryman.alert (
    location text NOT NULL,
    measure text NOT NULL,
    text text NOT NULL,
    crossed_at timestamp with time zone DEFAULT now() NOT NULL,
    told text[] DEFAULT '{}'::text[] NOT NULL
);


CREATE TABLE ferryman.alert_round (
    ends_at timestamp with time zone NOT NULL
);


CREATE TABLE ferryman.audit (
    id bigint NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL,
    by text NOT NULL,
    action text NOT NULL,
    target text NOT NULL,
    detail text,
    messages bigint
);


ALTER TABLE ferryman.audit ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME ferryman.audit_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


CREATE TABLE ferryman.awaited (
    event text NOT NULL,
    fields text[] NOT NULL
);


CREATE TABLE ferryman.capture_error (
    id bigint NOT NULL,
    endpoint integer NOT NULL,
    table_name text NOT NULL,
    error text NOT NULL,
    occurred_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL
);


ALTER TABLE ferryman.capture_error ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME ferryman.capture_error_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


CREATE TABLE ferryman.doubt (
    lane integer NOT NULL,
    "position" bigint NOT NULL,
    key text NOT NULL,
    topic text,
    raw_key bytea,
    delay interval NOT NULL,
    due_at timestamp with time zone NOT NULL
);


CREATE TABLE ferryman.endpoint (
    id integer NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    broker text NOT NULL,
    lanes integer NOT NULL,
    latest boolean NOT NULL,
    topic text,
    captures boolean NOT NULL,
    screened boolean NOT NULL,
    max_body integer NOT NULL,
    retired boolean DEFAULT false NOT NULL,
    failures_in_a_row integer DEFAULT 0 NOT NULL,
    declared_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT endpoint_kind_check CHECK ((kind = ANY (ARRAY['producer'::text, 'consumer'::text]))),
    CONSTRAINT endpoint_lanes_check CHECK (((lanes >= 1) AND (lanes <= 64)))
);


ALTER TABLE ferryman.endpoint ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME ferryman.endpoint_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


CREATE TABLE ferryman.event (
    id integer NOT NULL,
    name text NOT NULL,
    retired boolean DEFAULT false NOT NULL
);


ALTER TABLE ferryman.event ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME ferryman.event_id_seq
    START WITH 1000000000
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


CREATE TABLE ferryman.flow_definition (
    digest text NOT NULL,
    name text NOT NULL,
    body json NOT NULL,
    declared_at timestamp with time zone DEFAULT now() NOT NULL
);


CREATE TABLE ferryman.incoming_history (
    id bigint,
    "position" bigint,
    lane integer,
    key_hash integer,
    registered_at timestamp with time zone,
    key text,
    origin text,
    via text,
    data text,
    ready_at timestamp with time zone,
    body bytea,
    content_type text,
    state boolean,
    topic text,
    raw_key bytea,
    headers bytea,
    type text,
    message_id text,
    reply_to text,
    correlation_id text,
    sequence bigint,
    partition integer,
    "offset" bigint,
    "timestamp" timestamp with time zone,
    requeued boolean,
    forced boolean,
    attempts integer,
    last_tried_at timestamp with time zone,
    error text,
    log text,
    journal jsonb,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
)
PARTITION BY LIST (status);
ALTER TABLE ONLY ferryman.incoming_history ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_history ALTER COLUMN body SET COMPRESSION lz4;


CREATE TABLE ferryman.parked (
    id bigint NOT NULL,
    "position" bigint,
    lane integer,
    key_hash integer,
    registered_at timestamp with time zone,
    key text,
    origin text,
    via text,
    data text,
    ready_at timestamp with time zone,
    body bytea,
    content_type text,
    state boolean,
    topic text,
    raw_key bytea,
    headers bytea,
    type text,
    message_id text,
    reply_to text,
    correlation_id text,
    sequence bigint,
    partition integer,
    "offset" bigint,
    "timestamp" timestamp with time zone,
    requeued boolean,
    forced boolean,
    attempts integer,
    last_tried_at timestamp with time zone,
    error text,
    log text,
    journal jsonb,
    stage text NOT NULL,
    status text NOT NULL,
    due_at timestamp with time zone,
    awaits jsonb,
    CONSTRAINT parked_check CHECK (((((((((stage = 'serialize'::text) AND (status = 'new'::text)) OR ((stage = 'serialize'::text) AND (status = 'processing_failed'::text))) OR ((stage = 'publish'::text) AND (status = 'ready'::text))) OR ((stage = 'publish'::text) AND (status = 'send_failed'::text))) OR ((stage = 'deserialize'::text) AND (status = 'new'::text))) OR ((stage = 'deserialize'::text) AND (status = 'waiting'::text))) OR ((stage = 'deserialize'::text) AND (status = 'processing_failed'::text)))),
    CONSTRAINT parked_check1 CHECK (((status <> ALL (ARRAY['processing_failed'::text, 'send_failed'::text])) OR (error IS NOT NULL))),
    CONSTRAINT parked_check2 CHECK (((status <> 'processing_failed'::text) OR (due_at IS NULL))),
    CONSTRAINT parked_check3 CHECK (((status <> 'send_failed'::text) OR ((due_at IS NULL) = (attempts >= 3)))),
    CONSTRAINT parked_check4 CHECK (((status <> 'waiting'::text) OR ((due_at IS NOT NULL) AND (awaits IS NOT NULL))))
)
WITH (vacuum_truncate=off, autovacuum_vacuum_scale_factor='0.05', autovacuum_vacuum_threshold='10000', autovacuum_vacuum_cost_delay='0');
ALTER TABLE ONLY ferryman.parked ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.parked ALTER COLUMN body SET COMPRESSION lz4;


CREATE TABLE ferryman.to_deserialize (
    id bigint,
    "position" bigint,
    lane integer,
    key_hash integer,
    registered_at timestamp with time zone,
    key text,
    origin text,
    via text,
    data text,
    ready_at timestamp with time zone,
    body bytea,
    content_type text,
    state boolean,
    topic text,
    raw_key bytea,
    headers bytea,
    type text,
    message_id text,
    reply_to text,
    correlation_id text,
    sequence bigint,
    partition integer,
    "offset" bigint,
    "timestamp" timestamp with time zone,
    requeued boolean,
    forced boolean,
    attempts integer,
    last_tried_at timestamp with time zone,
    error text,
    log text,
    journal jsonb
)
WITH (vacuum_truncate=off, autovacuum_vacuum_scale_factor='0.05', autovacuum_vacuum_threshold='10000', autovacuum_vacuum_cost_delay='0');
ALTER TABLE ONLY ferryman.to_deserialize ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.to_deserialize ALTER COLUMN body SET COMPRESSION lz4;


CREATE TABLE ferryman.to_publish (
    id bigint,
    "position" bigint,
    lane integer,
    key_hash integer,
    registered_at timestamp with time zone,
    key text,
    origin text,
    via text,
    data text,
    ready_at timestamp with time zone,
    body bytea,
    content_type text,
    state boolean,
    topic text,
    raw_key bytea,
    headers bytea,
    type text,
    message_id text,
    reply_to text,
    correlation_id text,
    sequence bigint,
    partition integer,
    "offset" bigint,
    "timestamp" timestamp with time zone,
    requeued boolean,
    forced boolean,
    attempts integer,
    last_tried_at timestamp with time zone,
    error text,
    log text,
    journal jsonb
)
WITH (vacuum_truncate=off, autovacuum_vacuum_scale_factor='0.05', autovacuum_vacuum_threshold='10000', autovacuum_vacuum_cost_delay='0');
ALTER TABLE ONLY ferryman.to_publish ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.to_publish ALTER COLUMN body SET COMPRESSION lz4;


CREATE TABLE ferryman.to_serialize (
    id bigint,
    "position" bigint,
    lane integer,
    key_hash integer,
    registered_at timestamp with time zone,
    key text,
    origin text,
    via text,
    data text,
    ready_at timestamp with time zone,
    body bytea,
    content_type text,
    state boolean,
    topic text,
    raw_key bytea,
    headers bytea,
    type text,
    message_id text,
    reply_to text,
    correlation_id text,
    sequence bigint,
    partition integer,
    "offset" bigint,
    "timestamp" timestamp with time zone,
    requeued boolean,
    forced boolean,
    attempts integer,
    last_tried_at timestamp with time zone,
    error text,
    log text,
    journal jsonb
)
WITH (vacuum_truncate=off, autovacuum_vacuum_scale_factor='0.05', autovacuum_vacuum_threshold='10000', autovacuum_vacuum_cost_delay='0');
ALTER TABLE ONLY ferryman.to_serialize ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.to_serialize ALTER COLUMN body SET COMPRESSION lz4;


CREATE VIEW ferryman.queued AS
 SELECT 'serialize'::text AS stage,
        CASE
            WHEN (to_serialize.ready_at IS NULL) THEN 'new'::text
            ELSE 'ready'::text
        END AS status,
    to_serialize.id,
    to_serialize."position",
    to_serialize.lane,
    to_serialize.key_hash,
    to_serialize.registered_at,
    to_serialize.key,
    to_serialize.origin,
    to_serialize.via,
    to_serialize.data,
    to_serialize.ready_at,
    to_serialize.body,
    to_serialize.content_type,
    to_serialize.state,
    to_serialize.topic,
    to_serialize.raw_key,
    to_serialize.headers,
    to_serialize.type,
    to_serialize.message_id,
    to_serialize.reply_to,
    to_serialize.correlation_id,
    to_serialize.sequence,
    to_serialize.partition,
    to_serialize."offset",
    to_serialize."timestamp",
    to_serialize.requeued,
    to_serialize.forced,
    to_serialize.attempts,
    to_serialize.last_tried_at,
    to_serialize.error,
    to_serialize.log,
    to_serialize.journal
   FROM ferryman.to_serialize
UNION ALL
 SELECT 'publish'::text AS stage,
    'ready'::text AS status,
    to_publish.id,
    to_publish."position",
    to_publish.lane,
    to_publish.key_hash,
    to_publish.registered_at,
    to_publish.key,
    to_publish.origin,
    to_publish.via,
    to_publish.data,
    to_publish.ready_at,
    to_publish.body,
    to_publish.content_type,
    to_publish.state,
    to_publish.topic,
    to_publish.raw_key,
    to_publish.headers,
    to_publish.type,
    to_publish.message_id,
    to_publish.reply_to,
    to_publish.correlation_id,
    to_publish.sequence,
    to_publish.partition,
    to_publish."offset",
    to_publish."timestamp",
    to_publish.requeued,
    to_publish.forced,
    to_publish.attempts,
    to_publish.last_tried_at,
    to_publish.error,
    to_publish.log,
    to_publish.journal
   FROM ferryman.to_publish
UNION ALL
 SELECT 'deserialize'::text AS stage,
    'new'::text AS status,
    to_deserialize.id,
    to_deserialize."position",
    to_deserialize.lane,
    to_deserialize.key_hash,
    to_deserialize.registered_at,
    to_deserialize.key,
    to_deserialize.origin,
    to_deserialize.via,
    to_deserialize.data,
    to_deserialize.ready_at,
    to_deserialize.body,
    to_deserialize.content_type,
    to_deserialize.state,
    to_deserialize.topic,
    to_deserialize.raw_key,
    to_deserialize.headers,
    to_deserialize.type,
    to_deserialize.message_id,
    to_deserialize.reply_to,
    to_deserialize.correlation_id,
    to_deserialize.sequence,
    to_deserialize.partition,
    to_deserialize."offset",
    to_deserialize."timestamp",
    to_deserialize.requeued,
    to_deserialize.forced,
    to_deserialize.attempts,
    to_deserialize.last_tried_at,
    to_deserialize.error,
    to_deserialize.log,
    to_deserialize.journal
   FROM ferryman.to_deserialize;


CREATE VIEW ferryman.incoming AS
 SELECT m.id,
    ( SELECT e.name
           FROM ferryman.endpoint e
          WHERE (e.id = (m.lane / 64))) AS consumer,
    m.status,
    m.key,
    m.topic,
    m.message_id,
    m.type,
    m.body,
    m.content_type,
    m.headers,
    m.raw_key,
    m.reply_to,
    m.correlation_id,
    m.origin AS source,
    m.partition,
    m."offset",
    m.sequence,
    m."timestamp",
    m.registered_at AS loaded_at,
    m.log,
    COALESCE(m.attempts, 0) AS attempts,
    m.last_tried_at,
    m.due_at AS next_attempt_at,
    m.finished_at,
    m.error,
    m.journal,
    m.held,
    m.stage,
    m.lane,
    m."position",
    m.key_hash
   FROM ( SELECT queued.stage,
            queued.status,
            queued.id,
            queued."position",
            queued.lane,
            queued.key_hash,
            queued.registered_at,
            queued.key,
            queued.origin,
            queued.via,
            queued.data,
            queued.ready_at,
            queued.body,
            queued.content_type,
            queued.state,
            queued.topic,
            queued.raw_key,
            queued.headers,
            queued.type,
            queued.message_id,
            queued.reply_to,
            queued.correlation_id,
            queued.sequence,
            queued.partition,
            queued."offset",
            queued."timestamp",
            queued.requeued,
            queued.forced,
            queued.attempts,
            queued.last_tried_at,
            queued.error,
            queued.log,
            queued.journal,
            NULL::timestamp with time zone AS due_at,
            NULL::timestamp with time zone AS finished_at,
            false AS held
           FROM ferryman.queued
          WHERE (queued.stage = 'deserialize'::text)
        UNION ALL
         SELECT parked.stage,
            parked.status,
            parked.id,
            parked."position",
            parked.lane,
            parked.key_hash,
            parked.registered_at,
            parked.key,
            parked.origin,
            parked.via,
            parked.data,
            parked.ready_at,
            parked.body,
            parked.content_type,
            parked.state,
            parked.topic,
            parked.raw_key,
            parked.headers,
            parked.type,
            parked.message_id,
            parked.reply_to,
            parked.correlation_id,
            parked.sequence,
            parked.partition,
            parked."offset",
            parked."timestamp",
            parked.requeued,
            parked.forced,
            parked.attempts,
            parked.last_tried_at,
            parked.error,
            parked.log,
            parked.journal,
            parked.due_at,
            NULL::timestamp with time zone,
            ((parked.due_at IS NULL) AND (parked.status = ANY (ARRAY['new'::text, 'ready'::text])))
           FROM ferryman.parked
          WHERE (parked.stage = 'deserialize'::text)
        UNION ALL
         SELECT NULL::text,
            incoming_history.status,
            incoming_history.id,
            incoming_history."position",
            incoming_history.lane,
            incoming_history.key_hash,
            incoming_history.registered_at,
            incoming_history.key,
            incoming_history.origin,
            incoming_history.via,
            incoming_history.data,
            incoming_history.ready_at,
            incoming_history.body,
            incoming_history.content_type,
            incoming_history.state,
            incoming_history.topic,
            incoming_history.raw_key,
            incoming_history.headers,
            incoming_history.type,
            incoming_history.message_id,
            incoming_history.reply_to,
            incoming_history.correlation_id,
            incoming_history.sequence,
            incoming_history.partition,
            incoming_history."offset",
            incoming_history."timestamp",
            incoming_history.requeued,
            incoming_history.forced,
            incoming_history.attempts,
            incoming_history.last_tried_at,
            incoming_history.error,
            incoming_history.log,
            incoming_history.journal,
            NULL::timestamp with time zone,
            incoming_history.finished_at,
            false
           FROM ferryman.incoming_history) m;


CREATE TABLE ferryman.incoming_discarded (
    id bigint,
    "position" bigint,
    lane integer,
    key_hash integer,
    registered_at timestamp with time zone,
    key text,
    origin text,
    via text,
    data text,
    ready_at timestamp with time zone,
    body bytea,
    content_type text,
    state boolean,
    topic text,
    raw_key bytea,
    headers bytea,
    type text,
    message_id text,
    reply_to text,
    correlation_id text,
    sequence bigint,
    partition integer,
    "offset" bigint,
    "timestamp" timestamp with time zone,
    requeued boolean,
    forced boolean,
    attempts integer,
    last_tried_at timestamp with time zone,
    error text,
    log text,
    journal jsonb,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
)
PARTITION BY RANGE (finished_at);
ALTER TABLE ONLY ferryman.incoming_discarded ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_discarded ALTER COLUMN body SET COMPRESSION lz4;


CREATE TABLE ferryman.incoming_discarded_default (
    id bigint,
    "position" bigint,
    lane integer,
    key_hash integer,
    registered_at timestamp with time zone,
    key text,
    origin text,
    via text,
    data text,
    ready_at timestamp with time zone,
    body bytea,
    content_type text,
    state boolean,
    topic text,
    raw_key bytea,
    headers bytea,
    type text,
    message_id text,
    reply_to text,
    correlation_id text,
    sequence bigint,
    partition integer,
    "offset" bigint,
    "timestamp" timestamp with time zone,
    requeued boolean,
    forced boolean,
    attempts integer,
    last_tried_at timestamp with time zone,
    error text,
    log text,
    journal jsonb,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
);
ALTER TABLE ONLY ferryman.incoming_discarded_default ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_discarded_default ALTER COLUMN body SET COMPRESSION lz4;


CREATE TABLE ferryman.incoming_duplicate (
    id bigint,
    "position" bigint,
    lane integer,
    key_hash integer,
    registered_at timestamp with time zone,
    key text,
    origin text,
    via text,
    data text,
    ready_at timestamp with time zone,
    body bytea,
    content_type text,
    state boolean,
    topic text,
    raw_key bytea,
    headers bytea,
    type text,
    message_id text,
    reply_to text,
    correlation_id text,
    sequence bigint,
    partition integer,
    "offset" bigint,
    "timestamp" timestamp with time zone,
    requeued boolean,
    forced boolean,
    attempts integer,
    last_tried_at timestamp with time zone,
    error text,
    log text,
    journal jsonb,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
)
PARTITION BY RANGE (finished_at);
ALTER TABLE ONLY ferryman.incoming_duplicate ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_duplicate ALTER COLUMN body SET COMPRESSION lz4;


CREATE TABLE ferryman.incoming_duplicate_default (
    id bigint,
    "position" bigint,
    lane integer,
    key_hash integer,
    registered_at timestamp with time zone,
    key text,
    origin text,
    via text,
    data text,
    ready_at timestamp with time zone,
    body bytea,
    content_type text,
    state boolean,
    topic text,
    raw_key bytea,
    headers bytea,
    type text,
    message_id text,
    reply_to text,
    correlation_id text,
    sequence bigint,
    partition integer,
    "offset" bigint,
    "timestamp" timestamp with time zone,
    requeued boolean,
    forced boolean,
    attempts integer,
    last_tried_at timestamp with time zone,
    error text,
    log text,
    journal jsonb,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
);
ALTER TABLE ONLY ferryman.incoming_duplicate_default ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_duplicate_default ALTER COLUMN body SET COMPRESSION lz4;


CREATE TABLE ferryman.incoming_processed (
    id bigint,
    "position" bigint,
    lane integer,
    key_hash integer,
    registered_at timestamp with time zone,
    key text,
    origin text,
    via text,
    data text,
    ready_at timestamp with time zone,
    body bytea,
    content_type text,
    state boolean,
    topic text,
    raw_key bytea,
    headers bytea,
    type text,
    message_id text,
    reply_to text,
    correlation_id text,
    sequence bigint,
    partition integer,
    "offset" bigint,
    "timestamp" timestamp with time zone,
    requeued boolean,
    forced boolean,
    attempts integer,
    last_tried_at timestamp with time zone,
    error text,
    log text,
    journal jsonb,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
)
PARTITION BY RANGE (finished_at);
ALTER TABLE ONLY ferryman.incoming_processed ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_processed ALTER COLUMN body SET COMPRESSION lz4;


CREATE TABLE ferryman.incoming_processed_20261225_000000 (
    id bigint,
    "position" bigint,
    lane integer,
    key_hash integer,
    registered_at timestamp with time zone,
    key text,
    origin text,
    via text,
    data text,
    ready_at timestamp with time zone,
    body bytea,
    content_type text,
    state boolean,
    topic text,
    raw_key bytea,
    headers bytea,
    type text,
    message_id text,
    reply_to text,
    correlation_id text,
    sequence bigint,
    partition integer,
    "offset" bigint,
    "timestamp" timestamp with time zone,
    requeued boolean,
    forced boolean,
    attempts integer,
    last_tried_at timestamp with time zone,
    error text,
    log text,
    journal jsonb,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
);
ALTER TABLE ONLY ferryman.incoming_processed_20261225_000000 ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_processed_20261225_000000 ALTER COLUMN body SET COMPRESSION lz4;


CREATE TABLE ferryman.incoming_processed_default (
    id bigint,
    "position" bigint,
    lane integer,
    key_hash integer,
    registered_at timestamp with time zone,
    key text,
    origin text,
    via text,
    data text,
    ready_at timestamp with time zone,
    body bytea,
    content_type text,
    state boolean,
    topic text,
    raw_key bytea,
    headers bytea,
    type text,
    message_id text,
    reply_to text,
    correlation_id text,
    sequence bigint,
    partition integer,
    "offset" bigint,
    "timestamp" timestamp with time zone,
    requeued boolean,
    forced boolean,
    attempts integer,
    last_tried_at timestamp with time zone,
    error text,
    log text,
    journal jsonb,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
);
ALTER TABLE ONLY ferryman.incoming_processed_default ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_processed_default ALTER COLUMN body SET COMPRESSION lz4;


CREATE TABLE ferryman.job_history (
    id bigint NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    event text,
    key text,
    pool text NOT NULL,
    priority integer NOT NULL,
    params json NOT NULL,
    done bigint,
    total bigint,
    definition text,
    step text,
    created_at timestamp with time zone NOT NULL,
    started_at timestamp with time zone,
    turns integer NOT NULL,
    error text,
    journal jsonb,
    result json,
    steps json,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
)
PARTITION BY LIST (status);


CREATE TABLE ferryman.job_discarded (
    id bigint NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    event text,
    key text,
    pool text NOT NULL,
    priority integer NOT NULL,
    params json NOT NULL,
    done bigint,
    total bigint,
    definition text,
    step text,
    created_at timestamp with time zone NOT NULL,
    started_at timestamp with time zone,
    turns integer NOT NULL,
    error text,
    journal jsonb,
    result json,
    steps json,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
)
PARTITION BY RANGE (finished_at);


CREATE TABLE ferryman.job_discarded_default (
    id bigint NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    event text,
    key text,
    pool text NOT NULL,
    priority integer NOT NULL,
    params json NOT NULL,
    done bigint,
    total bigint,
    definition text,
    step text,
    created_at timestamp with time zone NOT NULL,
    started_at timestamp with time zone,
    turns integer NOT NULL,
    error text,
    journal jsonb,
    result json,
    steps json,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
);


CREATE TABLE ferryman.job_done (
    id bigint NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    event text,
    key text,
    pool text NOT NULL,
    priority integer NOT NULL,
    params json NOT NULL,
    done bigint,
    total bigint,
    definition text,
    step text,
    created_at timestamp with time zone NOT NULL,
    started_at timestamp with time zone,
    turns integer NOT NULL,
    error text,
    journal jsonb,
    result json,
    steps json,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
)
PARTITION BY RANGE (finished_at);


CREATE TABLE ferryman.job_done_default (
    id bigint NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    event text,
    key text,
    pool text NOT NULL,
    priority integer NOT NULL,
    params json NOT NULL,
    done bigint,
    total bigint,
    definition text,
    step text,
    created_at timestamp with time zone NOT NULL,
    started_at timestamp with time zone,
    turns integer NOT NULL,
    error text,
    journal jsonb,
    result json,
    steps json,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
);


CREATE TABLE ferryman.job_step (
    job bigint NOT NULL,
    number integer NOT NULL,
    record json NOT NULL,
    name text,
    value bytea
)
WITH (vacuum_truncate=off);


CREATE TABLE ferryman.job_wait (
    job bigint NOT NULL,
    subject text NOT NULL,
    since timestamp with time zone NOT NULL,
    seen bigint[] NOT NULL,
    fresh boolean DEFAULT true NOT NULL
);


CREATE VIEW ferryman.jobs AS
 SELECT job.id,
    job.kind,
    job.name,
    job.event,
    job.key,
    job.pool,
    job.priority,
    job.params,
    job.done,
    job.total,
    job.definition,
    job.step,
    job.created_at,
    job.started_at,
    job.turns,
    job.error,
    job.journal,
    job.status,
    job.checkpoint,
    job.stalls,
    job.crashes,
        CASE
            WHEN (job.status = 'waiting'::text) THEN NULLIF(job.due_at, 'infinity'::timestamp with time zone)
            ELSE NULL::timestamp with time zone
        END AS due_at,
    NULL::json AS result,
    NULL::timestamp with time zone AS finished_at
   FROM ferryman.job
UNION ALL
 SELECT job_history.id,
    job_history.kind,
    job_history.name,
    job_history.event,
    job_history.key,
    job_history.pool,
    job_history.priority,
    job_history.params,
    job_history.done,
    job_history.total,
    job_history.definition,
    job_history.step,
    job_history.created_at,
    job_history.started_at,
    job_history.turns,
    job_history.error,
    job_history.journal,
    job_history.status,
    NULL::json AS checkpoint,
    0 AS stalls,
    0 AS crashes,
    NULL::timestamp with time zone AS due_at,
    job_history.result,
    job_history.finished_at
   FROM ferryman.job_history;


CREATE TABLE ferryman.pause (
    stage text NOT NULL,
    target text NOT NULL,
    paused_at timestamp with time zone DEFAULT now() NOT NULL,
    paused_by text NOT NULL,
    reason text,
    CONSTRAINT pause_stage_check CHECK ((stage = ANY (ARRAY['register'::text, 'serialize'::text, 'publish'::text, 'load'::text, 'deserialize'::text, 'jobs'::text])))
);


CREATE TABLE ferryman.worker (
    stage text NOT NULL,
    pool text NOT NULL,
    slot integer NOT NULL,
    token text NOT NULL,
    process text NOT NULL,
    started_at timestamp with time zone DEFAULT now() NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    behind boolean DEFAULT false NOT NULL,
    error text
)
WITH (fillfactor='20');


CREATE VIEW ferryman.lane_state AS
 SELECT l.stage,
    l.id,
    l.served_at,
    l.endpoint,
    e.name,
    e.latest,
    ((l.holder IS NULL) OR (NOT (EXISTS ( SELECT
           FROM ferryman.worker w
          WHERE ((w.token = l.holder) AND (w.expires_at > now()))
         OFFSET 0)))) AS free,
    ((l.rest_until <= now()) AND (NOT (EXISTS ( SELECT
           FROM ferryman.pause p
          WHERE ((p.stage = l.stage) AND (p.target = ANY (ARRAY['*'::text, ('broker:'::text || e.broker), ((e.kind || ':'::text) || e.name)])))
         OFFSET 0)))) AS open,
    ((
        CASE l.stage
            WHEN 'serialize'::text THEN ( SELECT min(to_serialize."position") AS min
               FROM ferryman.to_serialize
              WHERE ((to_serialize.lane = l.id) AND (to_serialize."position" > l.cursor)))
            WHEN 'publish'::text THEN ( SELECT min(to_publish."position") AS min
               FROM ferryman.to_publish
              WHERE ((to_publish.lane = l.id) AND (to_publish."position" > l.cursor)))
            ELSE ( SELECT min(to_deserialize."position") AS min
               FROM ferryman.to_deserialize
              WHERE ((to_deserialize.lane = l.id) AND (to_deserialize."position" > l.cursor)))
        END IS NOT NULL) OR ((l.watched <> '{}'::xid8[]) AND (EXISTS ( SELECT
           FROM unnest(l.watched) x(x)
          WHERE pg_visible_in_snapshot(x.x, pg_current_snapshot())))) OR (EXISTS ( SELECT
           FROM ferryman.parked p
          WHERE ((p.lane = l.id) AND (p.stage = l.stage) AND (p.due_at <= now()))
         OFFSET 0)) OR ((l.doubt_due_at <= now()) IS TRUE)) AS has_work,
        CASE
            WHEN (l.fold_after <= now()) THEN ( SELECT COALESCE(q.ready_at, q.registered_at) AS "coalesce"
               FROM ferryman.queued q
              WHERE ((q.stage = l.stage) AND (q.lane = l.id) AND (q."position" > GREATEST(l.cursor, l.folded_to)))
              ORDER BY q."position"
             LIMIT 1)
            ELSE NULL::timestamp with time zone
        END AS unfolded_since
   FROM (ferryman.lane l
     JOIN ferryman.endpoint e ON ((e.id = l.endpoint)));


CREATE TABLE ferryman.loaded (
    endpoint integer NOT NULL,
    topic text NOT NULL,
    partition integer NOT NULL,
    next_offset bigint NOT NULL,
    rewind_to bigint,
    replay_until bigint DEFAULT 0 NOT NULL
)
WITH (fillfactor='30');


CREATE SEQUENCE ferryman.message_number
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


CREATE TABLE ferryman.migration (
    version integer NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL,
    routines text
);


CREATE TABLE ferryman.outgoing_history (
    id bigint,
    "position" bigint,
    lane integer,
    key_hash integer,
    registered_at timestamp with time zone,
    key text,
    origin text,
    via text,
    data text,
    ready_at timestamp with time zone,
    body bytea,
    content_type text,
    state boolean,
    topic text,
    raw_key bytea,
    headers bytea,
    type text,
    message_id text,
    reply_to text,
    correlation_id text,
    sequence bigint,
    partition integer,
    "offset" bigint,
    "timestamp" timestamp with time zone,
    requeued boolean,
    forced boolean,
    attempts integer,
    last_tried_at timestamp with time zone,
    error text,
    log text,
    journal jsonb,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
)
PARTITION BY LIST (status);
ALTER TABLE ONLY ferryman.outgoing_history ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_history ALTER COLUMN body SET COMPRESSION lz4;


CREATE VIEW ferryman.outgoing AS
 SELECT m.id,
    ( SELECT e.name
           FROM ferryman.endpoint e
          WHERE (e.id = (m.lane / 64))) AS producer,
    m.status,
    m.key,
    COALESCE(m.topic, ( SELECT e.topic
           FROM ferryman.endpoint e
          WHERE (e.id = (m.lane / 64)))) AS topic,
    ((m.id || '-'::text) || ((date_part('epoch'::text, m.ready_at) * ('1000000'::numeric)::double precision))::bigint) AS message_id,
    m.type,
    m.body,
    m.data,
    m.content_type,
    m.headers,
    m.raw_key,
    m.reply_to,
    m.correlation_id,
    m.origin,
    m.partition,
    m."offset",
    m.sequence,
    m.registered_at,
    m.ready_at,
    COALESCE(m.attempts, 0) AS attempts,
    m.last_tried_at,
    m.due_at AS next_attempt_at,
    m.finished_at,
    m.error,
    m.journal,
    m.held,
    m.stage,
    m.lane,
    m."position",
    m.key_hash
   FROM ( SELECT queued.stage,
            queued.status,
            queued.id,
            queued."position",
            queued.lane,
            queued.key_hash,
            queued.registered_at,
            queued.key,
            queued.origin,
            queued.via,
            queued.data,
            queued.ready_at,
            queued.body,
            queued.content_type,
            queued.state,
            queued.topic,
            queued.raw_key,
            queued.headers,
            queued.type,
            queued.message_id,
            queued.reply_to,
            queued.correlation_id,
            queued.sequence,
            queued.partition,
            queued."offset",
            queued."timestamp",
            queued.requeued,
            queued.forced,
            queued.attempts,
            queued.last_tried_at,
            queued.error,
            queued.log,
            queued.journal,
            NULL::timestamp with time zone AS due_at,
            NULL::timestamp with time zone AS finished_at,
            false AS held
           FROM ferryman.queued
          WHERE (queued.stage <> 'deserialize'::text)
        UNION ALL
         SELECT parked.stage,
            parked.status,
            parked.id,
            parked."position",
            parked.lane,
            parked.key_hash,
            parked.registered_at,
            parked.key,
            parked.origin,
            parked.via,
            parked.data,
            parked.ready_at,
            parked.body,
            parked.content_type,
            parked.state,
            parked.topic,
            parked.raw_key,
            parked.headers,
            parked.type,
            parked.message_id,
            parked.reply_to,
            parked.correlation_id,
            parked.sequence,
            parked.partition,
            parked."offset",
            parked."timestamp",
            parked.requeued,
            parked.forced,
            parked.attempts,
            parked.last_tried_at,
            parked.error,
            parked.log,
            parked.journal,
            parked.due_at,
            NULL::timestamp with time zone,
            ((parked.due_at IS NULL) AND (parked.status = ANY (ARRAY['new'::text, 'ready'::text])))
           FROM ferryman.parked
          WHERE (parked.stage <> 'deserialize'::text)
        UNION ALL
         SELECT NULL::text,
            outgoing_history.status,
            outgoing_history.id,
            outgoing_history."position",
            outgoing_history.lane,
            outgoing_history.key_hash,
            outgoing_history.registered_at,
            outgoing_history.key,
            outgoing_history.origin,
            outgoing_history.via,
            outgoing_history.data,
            outgoing_history.ready_at,
            outgoing_history.body,
            outgoing_history.content_type,
            outgoing_history.state,
            outgoing_history.topic,
            outgoing_history.raw_key,
            outgoing_history.headers,
            outgoing_history.type,
            outgoing_history.message_id,
            outgoing_history.reply_to,
            outgoing_history.correlation_id,
            outgoing_history.sequence,
            outgoing_history.partition,
            outgoing_history."offset",
            outgoing_history."timestamp",
            outgoing_history.requeued,
            outgoing_history.forced,
            outgoing_history.attempts,
            outgoing_history.last_tried_at,
            outgoing_history.error,
            outgoing_history.log,
            outgoing_history.journal,
            NULL::timestamp with time zone,
            outgoing_history.finished_at,
            false
           FROM ferryman.outgoing_history) m;


CREATE TABLE ferryman.outgoing_cancelled (
    id bigint,
    "position" bigint,
    lane integer,
    key_hash integer,
    registered_at timestamp with time zone,
    key text,
    origin text,
    via text,
    data text,
    ready_at timestamp with time zone,
    body bytea,
    content_type text,
    state boolean,
    topic text,
    raw_key bytea,
    headers bytea,
    type text,
    message_id text,
    reply_to text,
    correlation_id text,
    sequence bigint,
    partition integer,
    "offset" bigint,
    "timestamp" timestamp with time zone,
    requeued boolean,
    forced boolean,
    attempts integer,
    last_tried_at timestamp with time zone,
    error text,
    log text,
    journal jsonb,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
)
PARTITION BY RANGE (finished_at);
ALTER TABLE ONLY ferryman.outgoing_cancelled ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_cancelled ALTER COLUMN body SET COMPRESSION lz4;


CREATE TABLE ferryman.outgoing_cancelled_default (
    id bigint,
    "position" bigint,
    lane integer,
    key_hash integer,
    registered_at timestamp with time zone,
    key text,
    origin text,
    via text,
    data text,
    ready_at timestamp with time zone,
    body bytea,
    content_type text,
    state boolean,
    topic text,
    raw_key bytea,
    headers bytea,
    type text,
    message_id text,
    reply_to text,
    correlation_id text,
    sequence bigint,
    partition integer,
    "offset" bigint,
    "timestamp" timestamp with time zone,
    requeued boolean,
    forced boolean,
    attempts integer,
    last_tried_at timestamp with time zone,
    error text,
    log text,
    journal jsonb,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
);
ALTER TABLE ONLY ferryman.outgoing_cancelled_default ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_cancelled_default ALTER COLUMN body SET COMPRESSION lz4;


CREATE TABLE ferryman.outgoing_discarded (
    id bigint,
    "position" bigint,
    lane integer,
    key_hash integer,
    registered_at timestamp with time zone,
    key text,
    origin text,
    via text,
    data text,
    ready_at timestamp with time zone,
    body bytea,
    content_type text,
    state boolean,
    topic text,
    raw_key bytea,
    headers bytea,
    type text,
    message_id text,
    reply_to text,
    correlation_id text,
    sequence bigint,
    partition integer,
    "offset" bigint,
    "timestamp" timestamp with time zone,
    requeued boolean,
    forced boolean,
    attempts integer,
    last_tried_at timestamp with time zone,
    error text,
    log text,
    journal jsonb,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
)
PARTITION BY RANGE (finished_at);
ALTER TABLE ONLY ferryman.outgoing_discarded ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_discarded ALTER COLUMN body SET COMPRESSION lz4;


CREATE TABLE ferryman.outgoing_discarded_default (
    id bigint,
    "position" bigint,
    lane integer,
    key_hash integer,
    registered_at timestamp with time zone,
    key text,
    origin text,
    via text,
    data text,
    ready_at timestamp with time zone,
    body bytea,
    content_type text,
    state boolean,
    topic text,
    raw_key bytea,
    headers bytea,
    type text,
    message_id text,
    reply_to text,
    correlation_id text,
    sequence bigint,
    partition integer,
    "offset" bigint,
    "timestamp" timestamp with time zone,
    requeued boolean,
    forced boolean,
    attempts integer,
    last_tried_at timestamp with time zone,
    error text,
    log text,
    journal jsonb,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
);
ALTER TABLE ONLY ferryman.outgoing_discarded_default ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_discarded_default ALTER COLUMN body SET COMPRESSION lz4;


CREATE TABLE ferryman.outgoing_duplicate (
    id bigint,
    "position" bigint,
    lane integer,
    key_hash integer,
    registered_at timestamp with time zone,
    key text,
    origin text,
    via text,
    data text,
    ready_at timestamp with time zone,
    body bytea,
    content_type text,
    state boolean,
    topic text,
    raw_key bytea,
    headers bytea,
    type text,
    message_id text,
    reply_to text,
    correlation_id text,
    sequence bigint,
    partition integer,
    "offset" bigint,
    "timestamp" timestamp with time zone,
    requeued boolean,
    forced boolean,
    attempts integer,
    last_tried_at timestamp with time zone,
    error text,
    log text,
    journal jsonb,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
)
PARTITION BY RANGE (finished_at);
ALTER TABLE ONLY ferryman.outgoing_duplicate ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_duplicate ALTER COLUMN body SET COMPRESSION lz4;


CREATE TABLE ferryman.outgoing_duplicate_default (
    id bigint,
    "position" bigint,
    lane integer,
    key_hash integer,
    registered_at timestamp with time zone,
    key text,
    origin text,
    via text,
    data text,
    ready_at timestamp with time zone,
    body bytea,
    content_type text,
    state boolean,
    topic text,
    raw_key bytea,
    headers bytea,
    type text,
    message_id text,
    reply_to text,
    correlation_id text,
    sequence bigint,
    partition integer,
    "offset" bigint,
    "timestamp" timestamp with time zone,
    requeued boolean,
    forced boolean,
    attempts integer,
    last_tried_at timestamp with time zone,
    error text,
    log text,
    journal jsonb,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
);
ALTER TABLE ONLY ferryman.outgoing_duplicate_default ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_duplicate_default ALTER COLUMN body SET COMPRESSION lz4;


CREATE TABLE ferryman.outgoing_sent (
    id bigint,
    "position" bigint,
    lane integer,
    key_hash integer,
    registered_at timestamp with time zone,
    key text,
    origin text,
    via text,
    data text,
    ready_at timestamp with time zone,
    body bytea,
    content_type text,
    state boolean,
    topic text,
    raw_key bytea,
    headers bytea,
    type text,
    message_id text,
    reply_to text,
    correlation_id text,
    sequence bigint,
    partition integer,
    "offset" bigint,
    "timestamp" timestamp with time zone,
    requeued boolean,
    forced boolean,
    attempts integer,
    last_tried_at timestamp with time zone,
    error text,
    log text,
    journal jsonb,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
)
PARTITION BY RANGE (finished_at);
ALTER TABLE ONLY ferryman.outgoing_sent ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_sent ALTER COLUMN body SET COMPRESSION lz4;


CREATE TABLE ferryman.outgoing_sent_20261225_000000 (
    id bigint,
    "position" bigint,
    lane integer,
    key_hash integer,
    registered_at timestamp with time zone,
    key text,
    origin text,
    via text,
    data text,
    ready_at timestamp with time zone,
    body bytea,
    content_type text,
    state boolean,
    topic text,
    raw_key bytea,
    headers bytea,
    type text,
    message_id text,
    reply_to text,
    correlation_id text,
    sequence bigint,
    partition integer,
    "offset" bigint,
    "timestamp" timestamp with time zone,
    requeued boolean,
    forced boolean,
    attempts integer,
    last_tried_at timestamp with time zone,
    error text,
    log text,
    journal jsonb,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
);
ALTER TABLE ONLY ferryman.outgoing_sent_20261225_000000 ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_sent_20261225_000000 ALTER COLUMN body SET COMPRESSION lz4;


CREATE TABLE ferryman.outgoing_sent_default (
    id bigint,
    "position" bigint,
    lane integer,
    key_hash integer,
    registered_at timestamp with time zone,
    key text,
    origin text,
    via text,
    data text,
    ready_at timestamp with time zone,
    body bytea,
    content_type text,
    state boolean,
    topic text,
    raw_key bytea,
    headers bytea,
    type text,
    message_id text,
    reply_to text,
    correlation_id text,
    sequence bigint,
    partition integer,
    "offset" bigint,
    "timestamp" timestamp with time zone,
    requeued boolean,
    forced boolean,
    attempts integer,
    last_tried_at timestamp with time zone,
    error text,
    log text,
    journal jsonb,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
);
ALTER TABLE ONLY ferryman.outgoing_sent_default ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_sent_default ALTER COLUMN body SET COMPRESSION lz4;


CREATE VIEW ferryman.paused AS
 SELECT e.id AS endpoint,
    p.stage,
    p.target,
    p.paused_at,
    p.paused_by,
    p.reason
   FROM (ferryman.pause p
     JOIN ferryman.endpoint e ON (((((p.target = '*'::text) OR (p.target = ('broker:'::text || e.broker))) OR (p.target = ((e.kind || ':'::text) || e.name))) AND ((e.kind = 'consumer'::text) = (p.stage = ANY (ARRAY['load'::text, 'deserialize'::text]))))));


CREATE TABLE ferryman.reaction (
    event text NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    pool text NOT NULL,
    priority integer NOT NULL,
    "position" integer NOT NULL,
    definition text,
    step text,
    CONSTRAINT reaction_check CHECK (((definition IS NOT NULL) = (kind = 'flow'::text))),
    CONSTRAINT reaction_kind_check CHECK ((kind = ANY (ARRAY['event'::text, 'flow'::text])))
);


CREATE TABLE ferryman.receipt (
    subject uuid NOT NULL,
    mark uuid,
    sequence bigint,
    message bigint,
    written_at timestamp with time zone NOT NULL
)
WITH (fillfactor='85');


CREATE TABLE ferryman.recipient (
    endpoint integer NOT NULL,
    key_digest uuid NOT NULL,
    topics text[] NOT NULL
);


CREATE TABLE ferryman.schedule (
    name text NOT NULL,
    due_at timestamp with time zone NOT NULL
);


CREATE TABLE ferryman.signal (
    id bigint NOT NULL,
    subject text NOT NULL,
    payload json NOT NULL,
    at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    fresh boolean DEFAULT true NOT NULL
);


ALTER TABLE ferryman.signal ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME ferryman.signal_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


CREATE TABLE ferryman.stage (
    name text NOT NULL,
    max_workers integer,
    dispatched_at timestamp with time zone,
    server_started_at timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    CONSTRAINT stage_max_workers_check CHECK ((max_workers >= 1))
);


CREATE TABLE ferryman.sweep (
    name text NOT NULL,
    page bigint DEFAULT 0 NOT NULL,
    due_at timestamp with time zone NOT NULL
);


CREATE TABLE ferryman.tally (
    lane integer NOT NULL,
    status text NOT NULL,
    minute timestamp with time zone NOT NULL,
    messages bigint NOT NULL,
    first_id bigint NOT NULL,
    last_id bigint NOT NULL,
    delay double precision NOT NULL
)
WITH (fillfactor='70');


CREATE TABLE ferryman.tally_expired (
    endpoint integer NOT NULL,
    status text NOT NULL,
    messages bigint NOT NULL,
    delay double precision NOT NULL,
    last_minute timestamp with time zone NOT NULL
);


CREATE TABLE ferryman.verify_work (
    job bigint NOT NULL,
    round integer NOT NULL,
    side text NOT NULL,
    bucket integer NOT NULL,
    id bigint NOT NULL,
    entries bytea NOT NULL,
    CONSTRAINT verify_work_side_check CHECK ((side = ANY (ARRAY['rows'::text, 'messages'::text, 'suspects'::text, 'capture errors'::text])))
);
ALTER TABLE ONLY ferryman.verify_work ALTER COLUMN entries SET STORAGE EXTERNAL;


ALTER TABLE ferryman.verify_work ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME ferryman.verify_work_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


CREATE TABLE public.effect (
    what text
);


CREATE TABLE public.item (
    id integer NOT NULL
);


CREATE TABLE public.mended (
    id integer
);


ALTER TABLE ONLY ferryman.incoming_history ATTACH PARTITION ferryman.incoming_discarded FOR VALUES IN ('discarded');


ALTER TABLE ONLY ferryman.incoming_discarded ATTACH PARTITION ferryman.incoming_discarded_default DEFAULT;


ALTER TABLE ONLY ferryman.incoming_history ATTACH PARTITION ferryman.incoming_duplicate FOR VALUES IN ('duplicate');


ALTER TABLE ONLY ferryman.incoming_duplicate ATTACH PARTITION ferryman.incoming_duplicate_default DEFAULT;


ALTER TABLE ONLY ferryman.incoming_history ATTACH PARTITION ferryman.incoming_processed FOR VALUES IN ('processed');


ALTER TABLE ONLY ferryman.incoming_processed ATTACH PARTITION ferryman.incoming_processed_20261225_000000 FOR VALUES FROM ('2026-12-25 00:00:00+00') TO ('2026-12-26 00:00:00+00');


ALTER TABLE ONLY ferryman.incoming_processed ATTACH PARTITION ferryman.incoming_processed_default DEFAULT;


ALTER TABLE ONLY ferryman.job_history ATTACH PARTITION ferryman.job_discarded FOR VALUES IN ('discarded');


ALTER TABLE ONLY ferryman.job_discarded ATTACH PARTITION ferryman.job_discarded_default DEFAULT;


ALTER TABLE ONLY ferryman.job_history ATTACH PARTITION ferryman.job_done FOR VALUES IN ('done');


ALTER TABLE ONLY ferryman.job_done ATTACH PARTITION ferryman.job_done_default DEFAULT;


ALTER TABLE ONLY ferryman.outgoing_history ATTACH PARTITION ferryman.outgoing_cancelled FOR VALUES IN ('cancelled');


ALTER TABLE ONLY ferryman.outgoing_cancelled ATTACH PARTITION ferryman.outgoing_cancelled_default DEFAULT;


ALTER TABLE ONLY ferryman.outgoing_history ATTACH PARTITION ferryman.outgoing_discarded FOR VALUES IN ('discarded');


ALTER TABLE ONLY ferryman.outgoing_discarded ATTACH PARTITION ferryman.outgoing_discarded_default DEFAULT;


ALTER TABLE ONLY ferryman.outgoing_history ATTACH PARTITION ferryman.outgoing_duplicate FOR VALUES IN ('duplicate');


ALTER TABLE ONLY ferryman.outgoing_duplicate ATTACH PARTITION ferryman.outgoing_duplicate_default DEFAULT;


ALTER TABLE ONLY ferryman.outgoing_history ATTACH PARTITION ferryman.outgoing_sent FOR VALUES IN ('sent');


ALTER TABLE ONLY ferryman.outgoing_sent ATTACH PARTITION ferryman.outgoing_sent_20261225_000000 FOR VALUES FROM ('2026-12-25 00:00:00+00') TO ('2026-12-26 00:00:00+00');


ALTER TABLE ONLY ferryman.outgoing_sent ATTACH PARTITION ferryman.outgoing_sent_default DEFAULT;


INSERT INTO ferryman.alert_round VALUES ('2026-12-25 20:49:22.614366+00');


INSERT INTO ferryman.audit OVERRIDING SYSTEM VALUE VALUES (1, '2026-12-25 20:49:23.044614+00', 'operator', 'discard', 'outgoing statuses=failed key=discarded', NULL, 1);
INSERT INTO ferryman.audit OVERRIDING SYSTEM VALUE VALUES (2, '2026-12-25 20:49:23.049237+00', 'operator', 'discard', 'incoming statuses=failed key=discarded', NULL, 1);


INSERT INTO ferryman.endpoint OVERRIDING SYSTEM VALUE VALUES (1, 'producer', 'items', 'main', 4, true, 'shop.items', true, false, 16777216, false, 0, '2026-12-25 20:49:22.731271+00');
INSERT INTO ferryman.endpoint OVERRIDING SYSTEM VALUE VALUES (2, 'producer', 'notes', 'main', 4, false, 'shop.notes', false, false, 16777216, false, 0, '2026-12-25 20:49:22.731271+00');
INSERT INTO ferryman.endpoint OVERRIDING SYSTEM VALUE VALUES (3, 'producer', 'main.replies', 'main', 4, false, 'shop.main.replies', false, false, 16777216, false, 0, '2026-12-25 20:49:22.731271+00');
INSERT INTO ferryman.endpoint OVERRIDING SYSTEM VALUE VALUES (4, 'consumer', 'inbox', 'main', 4, false, NULL, false, false, 0, false, 0, '2026-12-25 20:49:22.731271+00');


INSERT INTO ferryman.event OVERRIDING SYSTEM VALUE VALUES (1000000000, 'nap', false);
INSERT INTO ferryman.event OVERRIDING SYSTEM VALUE VALUES (1000000001, 'work', false);


INSERT INTO ferryman.flow_definition VALUES ('b7954c80c543daba6b0adf82', 'nap', '{"flow":{"name":"nap","trigger":"nap","steps":[{"id":"sleep","use":"wait","with":{"for":"${event.seconds}"}},{"id":"note","use":"tests.upgrades.deployment.step"}]},"folder":".","files":{}}', '2026-12-25 20:49:22.765047+00');


INSERT INTO ferryman.incoming_discarded_default VALUES (14, 14, 256, -1691086096, '2026-12-25 20:49:22.787658+00', 'discarded', NULL, NULL, NULL, NULL, '\x7b7d', NULL, NULL, 'in', NULL, NULL, NULL, 'discarded', NULL, NULL, NULL, 0, 3, '2023-11-14 22:13:20+00', NULL, NULL, 1, '2026-12-25 20:49:22.84459+00', 'not mended yet', NULL, '[{"at": "2026-12-25T20:49:22.857736+00:00", "event": "processing_failed", "detail": "not mended yet"}, {"at": "2026-12-25T20:49:23.050192+00:00", "by": "operator", "event": "discarded"}]', 'discarded', '2026-12-25 20:49:23.049237+00');


INSERT INTO ferryman.incoming_duplicate_default VALUES (12, 12, 256, 701130344, '2026-12-25 20:49:22.787658+00', 'done', NULL, NULL, NULL, NULL, '\x7b7d', NULL, NULL, 'in', NULL, NULL, NULL, 'done', NULL, NULL, NULL, 0, 1, '2023-11-14 22:13:20+00', NULL, NULL, NULL, NULL, NULL, NULL, '[{"at": "2026-12-25T20:49:22.858528+00:00", "event": "duplicate", "detail": "a repeat of message 11"}]', 'duplicate', '2026-12-25 20:49:22.84459+00');


INSERT INTO ferryman.incoming_processed_20261225_000000 VALUES (11, 11, 256, 701130344, '2026-12-25 20:49:22.787658+00', 'done', NULL, NULL, NULL, NULL, '\x7b7d', NULL, NULL, 'in', NULL, NULL, NULL, 'done', NULL, NULL, NULL, 0, 0, '2023-11-14 22:13:20+00', NULL, NULL, NULL, '2026-12-25 20:49:22.84459+00', NULL, NULL, NULL, 'processed', '2026-12-25 20:49:22.84459+00');


INSERT INTO ferryman.job VALUES (9, 'event', 'tests.upgrades.deployment.work', 'work', NULL, '', 0, '{"name":"running"}', NULL, NULL, NULL, NULL, NULL, '2026-12-25 20:49:23.054223+00', '2026-12-25 20:49:23.054728+00', 1, 0, 0, NULL, NULL, 'running', '2026-12-25 20:49:23.054223+00', 'a worker that has died');
INSERT INTO ferryman.job VALUES (10, 'flow', 'nap', 'nap', NULL, '', 0, '{"name":"running","seconds":0}', NULL, NULL, NULL, 'b7954c80c543daba6b0adf82', 'sleep', '2026-12-25 20:49:23.054459+00', '2026-12-25 20:49:23.05533+00', 1, 0, 0, NULL, NULL, 'running', '2026-12-25 20:49:23.054459+00', 'a worker that has died');
INSERT INTO ferryman.job VALUES (3, 'event', 'tests.upgrades.deployment.work', 'work', NULL, '', 0, '{"name":"failed"}', NULL, NULL, NULL, NULL, NULL, '2026-12-25 20:49:22.792431+00', '2026-12-25 20:49:22.890829+00', 1, 0, 0, 'not mended yet', NULL, 'failed', '2026-12-25 20:49:22.90233+00', NULL);
INSERT INTO ferryman.job VALUES (11, 'event', 'tests.upgrades.deployment.work', 'work', NULL, '', 0, '{"name":"queued"}', NULL, NULL, NULL, NULL, NULL, '2026-12-25 20:49:23.055819+00', NULL, 0, 0, 0, NULL, NULL, 'queued', '2026-12-25 20:49:23.055819+00', NULL);
INSERT INTO ferryman.job VALUES (4, 'flow', 'nap', 'nap', NULL, '', 0, '{"name":"failed","seconds":0}', '{"steps":2,"spent":2,"passes":{"sleep":1},"failure":{"step":"note","code":"rejected","error":"not mended yet"},"resume":"note"}', NULL, NULL, 'b7954c80c543daba6b0adf82', 'note', '2026-12-25 20:49:22.792746+00', '2026-12-25 20:49:22.903921+00', 1, 0, 0, 'step "note" failed (rejected): not mended yet', NULL, 'failed', '2026-12-25 20:49:22.909456+00', NULL);
INSERT INTO ferryman.job VALUES (12, 'flow', 'nap', 'nap', NULL, '', 0, '{"name":"queued","seconds":0}', NULL, NULL, NULL, 'b7954c80c543daba6b0adf82', 'sleep', '2026-12-25 20:49:23.05606+00', NULL, 0, 0, 0, NULL, NULL, 'queued', '2026-12-25 20:49:23.05606+00', NULL);
INSERT INTO ferryman.job VALUES (7, 'event', 'tests.upgrades.deployment.work', 'work', NULL, '', 0, '{"name":"waiting"}', NULL, NULL, NULL, NULL, NULL, '2026-12-25 20:49:22.793922+00', '2026-12-25 20:49:22.928743+00', 1, 1, 0, NULL, NULL, 'waiting', '2026-12-25 21:49:22.929976+00', NULL);
INSERT INTO ferryman.job VALUES (8, 'flow', 'nap', 'nap', NULL, '', 0, '{"name":"waiting","seconds":3600}', '{"waiting_since":"2026-12-25T20:49:22.931473Z"}', NULL, NULL, 'b7954c80c543daba6b0adf82', 'sleep', '2026-12-25 20:49:22.79415+00', '2026-12-25 20:49:22.93058+00', 1, 0, 0, NULL, NULL, 'waiting', '2026-12-25 21:49:22.931712+00', NULL);


INSERT INTO ferryman.job_discarded_default VALUES (5, 'event', 'tests.upgrades.deployment.work', 'work', NULL, '', 0, '{"name":"discarded"}', NULL, NULL, NULL, NULL, '2026-12-25 20:49:22.793217+00', '2026-12-25 20:49:22.910012+00', 1, 'not mended yet', '[{"at": "2026-12-25T20:49:23.052244+00:00", "by": "operator", "event": "discarded"}]', NULL, NULL, 'discarded', '2026-12-25 20:49:23.053116+00');
INSERT INTO ferryman.job_discarded_default VALUES (6, 'flow', 'nap', 'nap', NULL, '', 0, '{"name":"discarded","seconds":0}', NULL, NULL, 'b7954c80c543daba6b0adf82', 'note', '2026-12-25 20:49:22.793529+00', '2026-12-25 20:49:22.922735+00', 1, 'step "note" failed (rejected): not mended yet', '[{"at": "2026-12-25T20:49:23.0523+00:00", "by": "operator", "event": "discarded"}]', NULL, '[{"step":"sleep","attempt":1,"started_at":"2026-12-25T20:49:22.925073Z","seconds":0.0006,"inputs":{"for":0},"result":"ok","code":null,"value":null,"error":null,"next":"note"}, {"step":"note","attempt":1,"started_at":"2026-12-25T20:49:22.926950Z","seconds":0.0008,"inputs":{},"result":"fail","code":"rejected","value":"not mended yet","error":"not mended yet","next":"failed"}]', 'discarded', '2026-12-25 20:49:23.053802+00');


INSERT INTO ferryman.job_done_default VALUES (1, 'event', 'tests.upgrades.deployment.work', 'work', NULL, '', 0, '{"name":"done"}', NULL, NULL, NULL, NULL, '2026-12-25 20:49:22.790981+00', '2026-12-25 20:49:22.869102+00', 1, NULL, NULL, NULL, NULL, 'done', '2026-12-25 20:49:22.87165+00');
INSERT INTO ferryman.job_done_default VALUES (2, 'flow', 'nap', 'nap', NULL, '', 0, '{"name":"done","seconds":0}', NULL, NULL, 'b7954c80c543daba6b0adf82', 'note', '2026-12-25 20:49:22.791945+00', '2026-12-25 20:49:22.872606+00', 1, NULL, NULL, NULL, '[{"step":"sleep","attempt":1,"started_at":"2026-12-25T20:49:22.887363Z","seconds":0.0007,"inputs":{"for":0},"result":"ok","code":null,"value":null,"error":null,"next":"note"}, {"step":"note","attempt":1,"started_at":"2026-12-25T20:49:22.889193Z","seconds":0.0004,"inputs":{},"result":"ok","code":null,"value":null,"error":null,"next":"end"}]', 'done', '2026-12-25 20:49:22.890227+00');


INSERT INTO ferryman.job_step VALUES (4, 1, '{"step":"sleep","attempt":1,"started_at":"2026-12-25T20:49:22.906314Z","seconds":0.0006,"inputs":{"for":0},"result":"ok","code":null,"value":null,"error":null,"next":"note"}', 'sleep', '\xc0');
INSERT INTO ferryman.job_step VALUES (4, 2, '{"step":"note","attempt":1,"started_at":"2026-12-25T20:49:22.908153Z","seconds":0.0008,"inputs":{},"result":"fail","code":"rejected","value":"not mended yet","error":"not mended yet","next":"failed"}', 'note', '\xae6e6f74206d656e64656420796574');


INSERT INTO ferryman.lane VALUES ('serialize', 64, 1, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL);
INSERT INTO ferryman.lane VALUES ('serialize', 66, 1, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL);
INSERT INTO ferryman.lane VALUES ('serialize', 67, 1, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL);
INSERT INTO ferryman.lane VALUES ('publish', 64, 1, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL);
INSERT INTO ferryman.lane VALUES ('publish', 66, 1, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL);
INSERT INTO ferryman.lane VALUES ('publish', 67, 1, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL);
INSERT INTO ferryman.lane VALUES ('serialize', 129, 2, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL);
INSERT INTO ferryman.lane VALUES ('publish', 128, 2, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL);
INSERT INTO ferryman.lane VALUES ('publish', 129, 2, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL);
INSERT INTO ferryman.lane VALUES ('publish', 130, 2, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL);
INSERT INTO ferryman.lane VALUES ('serialize', 65, 1, NULL, '2000-01-01 00:00:00+00', 5, '{}', '{}', 1798231762810739000, 5, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL);
INSERT INTO ferryman.lane VALUES ('serialize', 128, 2, NULL, '2000-01-01 00:00:00+00', 18, '{}', '{}', 1798231763058811000, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL);
INSERT INTO ferryman.lane VALUES ('serialize', 130, 2, NULL, '2000-01-01 00:00:00+00', 9, '{}', '{}', 1798231762825683000, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL);
INSERT INTO ferryman.lane VALUES ('serialize', 131, 2, NULL, '2000-01-01 00:00:00+00', 10, '{}', '{}', 1798231762829110000, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL);
INSERT INTO ferryman.lane VALUES ('publish', 65, 1, NULL, '2000-01-01 00:00:00+00', 16, '{}', '{}', 1798231762835012000, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL);
INSERT INTO ferryman.lane VALUES ('publish', 131, 2, NULL, '2000-01-01 00:00:00+00', 17, '{}', '{}', 1798231763025846000, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL);
INSERT INTO ferryman.lane VALUES ('serialize', 192, 3, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL);
INSERT INTO ferryman.lane VALUES ('serialize', 193, 3, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL);
INSERT INTO ferryman.lane VALUES ('serialize', 194, 3, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL);
INSERT INTO ferryman.lane VALUES ('serialize', 195, 3, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL);
INSERT INTO ferryman.lane VALUES ('publish', 192, 3, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL);
INSERT INTO ferryman.lane VALUES ('publish', 193, 3, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL);
INSERT INTO ferryman.lane VALUES ('publish', 194, 3, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL);
INSERT INTO ferryman.lane VALUES ('publish', 195, 3, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL);
INSERT INTO ferryman.lane VALUES ('deserialize', 257, 4, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL);
INSERT INTO ferryman.lane VALUES ('deserialize', 258, 4, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL);
INSERT INTO ferryman.lane VALUES ('deserialize', 256, 4, NULL, '2000-01-01 00:00:00+00', 14, '{}', '{}', 1798231762842682000, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL);
INSERT INTO ferryman.lane VALUES ('deserialize', 259, 4, NULL, '2000-01-01 00:00:00+00', 15, '{}', '{}', 1798231762861250000, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL);


INSERT INTO ferryman.loaded VALUES (4, 'in', 0, 6, NULL, 0);


INSERT INTO ferryman.migration VALUES (1, '2026-12-25 20:49:22.614366+00', NULL);
INSERT INTO ferryman.migration VALUES (2, '2026-12-25 20:49:22.614366+00', NULL);
INSERT INTO ferryman.migration VALUES (3, '2026-12-25 20:49:22.614366+00', NULL);
INSERT INTO ferryman.migration VALUES (4, '2026-12-25 20:49:22.614366+00', '9c8049a501d893e8d7da2dc35eecd4ee6740756796ad90d5a414056f7c2a7cc2');


INSERT INTO ferryman.outgoing_cancelled_default VALUES (9, 9, 130, 347091042, '2026-12-25 20:49:22.786855+00', 'cancelled', NULL, NULL, '1', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'cancelled', '2026-12-25 20:49:22.826688+00');


INSERT INTO ferryman.outgoing_discarded_default VALUES (8, 8, 128, -1691086096, '2026-12-25 20:49:22.786453+00', 'discarded', NULL, NULL, '1', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1, '2026-12-25 20:49:22.822451+00', 'not mended yet', NULL, '[{"at": "2026-12-25T20:49:22.824301+00:00", "event": "processing_failed", "detail": "not mended yet"}, {"at": "2026-12-25T20:49:23.046053+00:00", "by": "operator", "event": "discarded"}]', 'discarded', '2026-12-25 20:49:23.044614+00');


INSERT INTO ferryman.outgoing_duplicate_default VALUES (1, 1, 65, -631133447, '2026-12-25 20:49:22.778527+00', '1', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'duplicate', '2026-12-25 20:49:22.81558+00');
INSERT INTO ferryman.outgoing_duplicate_default VALUES (3, 3, 65, -631133447, '2026-12-25 20:49:22.778527+00', '1', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'duplicate', '2026-12-25 20:49:22.81558+00');


INSERT INTO ferryman.outgoing_sent_20261225_000000 VALUES (5, 16, 65, -631133447, '2026-12-25 20:49:22.778527+00', '1', NULL, NULL, NULL, '2026-12-25 20:49:22.819282+00', '\x7b226964223a317d', 'application/json', true, 'shop.items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, '2026-12-25 20:49:22.836168+00', NULL, NULL, NULL, 'sent', '2026-12-25 20:49:22.836168+00');


INSERT INTO ferryman.parked VALUES (7, 7, 128, 1425846360, '2026-12-25 20:49:22.785718+00', 'failed', NULL, NULL, '1', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1, '2026-12-25 20:49:22.822451+00', 'not mended yet', NULL, '[{"at": "2026-12-25T20:49:22.824021+00:00", "event": "processing_failed", "detail": "not mended yet"}]', 'serialize', 'processing_failed', NULL, NULL);
INSERT INTO ferryman.parked VALUES (13, 13, 256, 1425846360, '2026-12-25 20:49:22.787658+00', 'failed', NULL, NULL, NULL, NULL, '\x7b7d', NULL, NULL, 'in', NULL, NULL, NULL, 'failed', NULL, NULL, NULL, 0, 2, '2023-11-14 22:13:20+00', NULL, NULL, 1, '2026-12-25 20:49:22.84459+00', 'not mended yet', NULL, '[{"at": "2026-12-25T20:49:22.857618+00:00", "event": "processing_failed", "detail": "not mended yet"}]', 'deserialize', 'processing_failed', NULL, NULL);
INSERT INTO ferryman.parked VALUES (10, 17, 131, -1338004641, '2026-12-25 20:49:22.787244+00', 'refused', NULL, NULL, '1', '2026-12-25 20:49:22.830591+00', '\x7b7d', NULL, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 3, '2026-12-25 20:49:23.028996+00', 'refused', NULL, '[{"at": "2026-12-25T20:49:22.839983+00:00", "event": "send_failed", "detail": "refused"}, {"at": "2026-12-25T20:49:22.950988+00:00", "event": "send_failed", "detail": "refused"}, {"at": "2026-12-25T20:49:23.029686+00:00", "event": "send_failed", "detail": "refused"}]', 'publish', 'send_failed', NULL, NULL);
INSERT INTO ferryman.parked VALUES (18, 18, 128, 1425846360, '2026-12-25 20:49:23.056553+00', 'failed', NULL, NULL, NULL, '2026-12-25 20:49:23.056553+00', '\x7b7d', NULL, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'serialize', 'new', NULL, NULL);
INSERT INTO ferryman.parked VALUES (15, 15, 259, 888359311, '2026-12-25 20:49:22.787658+00', 'waiting', NULL, NULL, NULL, '2026-12-25 20:49:22.862764+00', '\x7b7d', NULL, NULL, 'in', NULL, NULL, NULL, 'waiting', NULL, NULL, NULL, 0, 4, '2023-11-14 22:13:20+00', NULL, NULL, NULL, '2026-12-25 20:49:22.862764+00', 'mended has no row with id = 1', NULL, NULL, 'deserialize', 'waiting', '2000-01-01 00:00:00+00', '{"match": {"id": 1}, "table": "mended", "timeout": 1000000000.0}');


INSERT INTO ferryman.reaction VALUES ('work', 'event', 'tests.upgrades.deployment.work', '', 0, 0, NULL, NULL);
INSERT INTO ferryman.reaction VALUES ('nap', 'flow', 'nap', '', 0, 0, 'b7954c80c543daba6b0adf82', 'sleep');


INSERT INTO ferryman.receipt VALUES ('f1f54910-1841-fc7e-8e62-4f01ed556b63', NULL, NULL, 11, '2026-12-25 20:49:22.84459+00');
INSERT INTO ferryman.receipt VALUES ('668255d0-7579-898c-ddcf-7c47de394aa5', NULL, NULL, 13, '2026-12-25 20:49:22.84459+00');
INSERT INTO ferryman.receipt VALUES ('9563e974-b03d-4d84-7f60-08f1321cafd3', NULL, NULL, 14, '2026-12-25 20:49:22.84459+00');
INSERT INTO ferryman.receipt VALUES ('9e11ea7b-a0ed-d975-66d4-4c5bf06a7a75', NULL, NULL, 15, '2026-12-25 20:49:22.862764+00');


INSERT INTO ferryman.stage VALUES ('serialize', NULL, '2026-12-25 20:49:22.770127+00', '2026-12-25 20:49:22.496895+00');
INSERT INTO ferryman.stage VALUES ('publish', NULL, '2026-12-25 20:49:22.770127+00', '2026-12-25 20:49:22.496895+00');
INSERT INTO ferryman.stage VALUES ('deserialize', NULL, '2026-12-25 20:49:22.778087+00', '2026-12-25 20:49:22.496895+00');


INSERT INTO ferryman.tally VALUES (65, 'duplicate', '2026-12-25 20:49:00+00', 2, 1, 3, 0.076368);
INSERT INTO ferryman.tally VALUES (130, 'cancelled', '2026-12-25 20:49:00+00', 1, 9, 9, 0.040329);
INSERT INTO ferryman.tally VALUES (65, 'sent', '2026-12-25 20:49:00+00', 1, 5, 5, 0.057926);
INSERT INTO ferryman.tally VALUES (256, 'processed', '2026-12-25 20:49:00+00', 1, 11, 11, 0.067811);
INSERT INTO ferryman.tally VALUES (256, 'duplicate', '2026-12-25 20:49:00+00', 1, 12, 12, 0.070254);
INSERT INTO ferryman.tally VALUES (128, 'discarded', '2026-12-25 20:49:00+00', 1, 8, 8, 0.2587);
INSERT INTO ferryman.tally VALUES (256, 'discarded', '2026-12-25 20:49:00+00', 1, 14, 14, 0.262018);


INSERT INTO ferryman.to_deserialize VALUES (22, 22, 259, -2026393017, '2026-12-25 20:49:23.067316+00', 'new', NULL, NULL, NULL, NULL, '\x7b7d', NULL, NULL, 'in', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, 5, '2023-11-14 22:13:20+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL);


INSERT INTO ferryman.to_publish VALUES (19, 19, 128, -648712936, '2026-12-25 20:49:23.065931+00', 'ready', NULL, NULL, NULL, '2026-12-25 20:49:23.065931+00', '\x7b7d', NULL, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);


INSERT INTO ferryman.to_serialize VALUES (20, 20, 66, -95190526, '2026-12-25 20:49:23.066536+00', '2', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);


INSERT INTO public.effect VALUES ('message done');
INSERT INTO public.effect VALUES ('job done');
INSERT INTO public.effect VALUES ('run done');


INSERT INTO public.item VALUES (1);
INSERT INTO public.item VALUES (2);


SELECT pg_catalog.setval('ferryman.audit_id_seq', 2, true);


SELECT pg_catalog.setval('ferryman.capture_error_id_seq', 1, false);


SELECT pg_catalog.setval('ferryman.endpoint_id_seq', 4, true);


SELECT pg_catalog.setval('ferryman.event_id_seq', 1000000001, true);


SELECT pg_catalog.setval('ferryman.job_number', 12, true);


SELECT pg_catalog.setval('ferryman.message_number', 22, true);


SELECT pg_catalog.setval('ferryman.signal_id_seq', 1, false);


SELECT pg_catalog.setval('ferryman.verify_work_id_seq', 1, false);


ALTER TABLE ONLY ferryman.alert
    ADD CONSTRAINT alert_pkey PRIMARY KEY (location, measure);


ALTER TABLE ONLY ferryman.alert_round
    ADD CONSTRAINT alert_round_pkey PRIMARY KEY (ends_at);


ALTER TABLE ONLY ferryman.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (id);


ALTER TABLE ONLY ferryman.awaited
    ADD CONSTRAINT awaited_pkey PRIMARY KEY (event, fields);


ALTER TABLE ONLY ferryman.capture_error
    ADD CONSTRAINT capture_error_pkey PRIMARY KEY (id);


ALTER TABLE ONLY ferryman.doubt
    ADD CONSTRAINT doubt_pkey PRIMARY KEY (lane, "position");


ALTER TABLE ONLY ferryman.endpoint
    ADD CONSTRAINT endpoint_kind_name_key UNIQUE (kind, name);


ALTER TABLE ONLY ferryman.endpoint
    ADD CONSTRAINT endpoint_pkey PRIMARY KEY (id);


ALTER TABLE ONLY ferryman.event
    ADD CONSTRAINT event_name_key UNIQUE (name);


ALTER TABLE ONLY ferryman.event
    ADD CONSTRAINT event_pkey PRIMARY KEY (id);


ALTER TABLE ONLY ferryman.flow_definition
    ADD CONSTRAINT flow_definition_pkey PRIMARY KEY (digest);


ALTER TABLE ONLY ferryman.job
    ADD CONSTRAINT job_pkey PRIMARY KEY (id);


ALTER TABLE ONLY ferryman.job_step
    ADD CONSTRAINT job_step_pkey PRIMARY KEY (job, number);


ALTER TABLE ONLY ferryman.job_wait
    ADD CONSTRAINT job_wait_pkey PRIMARY KEY (job);


ALTER TABLE ONLY ferryman.lane
    ADD CONSTRAINT lane_pkey PRIMARY KEY (stage, id);


ALTER TABLE ONLY ferryman.loaded
    ADD CONSTRAINT loaded_pkey PRIMARY KEY (endpoint, topic, partition);


ALTER TABLE ONLY ferryman.migration
    ADD CONSTRAINT migration_pkey PRIMARY KEY (version);


ALTER TABLE ONLY ferryman.parked
    ADD CONSTRAINT parked_pkey PRIMARY KEY (id);


ALTER TABLE ONLY ferryman.pause
    ADD CONSTRAINT pause_pkey PRIMARY KEY (stage, target);


ALTER TABLE ONLY ferryman.reaction
    ADD CONSTRAINT reaction_pkey PRIMARY KEY (event, kind, name);


ALTER TABLE ONLY ferryman.receipt
    ADD CONSTRAINT receipt_pkey PRIMARY KEY (subject);


ALTER TABLE ONLY ferryman.recipient
    ADD CONSTRAINT recipient_pkey PRIMARY KEY (endpoint, key_digest);


ALTER TABLE ONLY ferryman.schedule
    ADD CONSTRAINT schedule_pkey PRIMARY KEY (name);


ALTER TABLE ONLY ferryman.signal
    ADD CONSTRAINT signal_pkey PRIMARY KEY (id);


ALTER TABLE ONLY ferryman.stage
    ADD CONSTRAINT stage_pkey PRIMARY KEY (name);


ALTER TABLE ONLY ferryman.sweep
    ADD CONSTRAINT sweep_pkey PRIMARY KEY (name);


ALTER TABLE ONLY ferryman.tally_expired
    ADD CONSTRAINT tally_expired_pkey PRIMARY KEY (endpoint, status);


ALTER TABLE ONLY ferryman.tally
    ADD CONSTRAINT tally_pkey PRIMARY KEY (lane, status, minute);


ALTER TABLE ONLY ferryman.verify_work
    ADD CONSTRAINT verify_work_pkey PRIMARY KEY (job, round, side, bucket, id);


ALTER TABLE ONLY ferryman.worker
    ADD CONSTRAINT worker_pkey PRIMARY KEY (stage, pool, slot);


ALTER TABLE ONLY ferryman.worker
    ADD CONSTRAINT worker_token_key UNIQUE (token);


ALTER TABLE ONLY public.item
    ADD CONSTRAINT item_pkey PRIMARY KEY (id);


CREATE INDEX incoming_history_correlation_id_idx ON ONLY ferryman.incoming_history USING btree (correlation_id) WHERE (correlation_id IS NOT NULL);


CREATE INDEX incoming_discarded_correlation_id_idx ON ONLY ferryman.incoming_discarded USING btree (correlation_id) WHERE (correlation_id IS NOT NULL);


CREATE INDEX incoming_discarded_default_correlation_id_idx ON ferryman.incoming_discarded_default USING btree (correlation_id) WHERE (correlation_id IS NOT NULL);


CREATE INDEX incoming_history_id_idx ON ONLY ferryman.incoming_history USING btree (id);


CREATE INDEX incoming_discarded_id_idx ON ONLY ferryman.incoming_discarded USING btree (id);


CREATE INDEX incoming_discarded_default_id_idx ON ferryman.incoming_discarded_default USING btree (id);


CREATE INDEX incoming_history_key_hash_idx ON ONLY ferryman.incoming_history USING btree (key_hash);


CREATE INDEX incoming_discarded_key_hash_idx ON ONLY ferryman.incoming_discarded USING btree (key_hash);


CREATE INDEX incoming_discarded_default_key_hash_idx ON ferryman.incoming_discarded_default USING btree (key_hash);


CREATE INDEX incoming_duplicate_correlation_id_idx ON ONLY ferryman.incoming_duplicate USING btree (correlation_id) WHERE (correlation_id IS NOT NULL);


CREATE INDEX incoming_duplicate_default_correlation_id_idx ON ferryman.incoming_duplicate_default USING btree (correlation_id) WHERE (correlation_id IS NOT NULL);


CREATE INDEX incoming_duplicate_id_idx ON ONLY ferryman.incoming_duplicate USING btree (id);


CREATE INDEX incoming_duplicate_default_id_idx ON ferryman.incoming_duplicate_default USING btree (id);


CREATE INDEX incoming_duplicate_key_hash_idx ON ONLY ferryman.incoming_duplicate USING btree (key_hash);


CREATE INDEX incoming_duplicate_default_key_hash_idx ON ferryman.incoming_duplicate_default USING btree (key_hash);


CREATE INDEX incoming_processed_correlation_id_idx ON ONLY ferryman.incoming_processed USING btree (correlation_id) WHERE (correlation_id IS NOT NULL);


CREATE INDEX incoming_processed_20261225_000000_correlation_id_idx ON ferryman.incoming_processed_20261225_000000 USING btree (correlation_id) WHERE (correlation_id IS NOT NULL);


CREATE INDEX incoming_processed_id_idx ON ONLY ferryman.incoming_processed USING btree (id);


CREATE INDEX incoming_processed_20261225_000000_id_idx ON ferryman.incoming_processed_20261225_000000 USING btree (id);


CREATE INDEX incoming_processed_key_hash_idx ON ONLY ferryman.incoming_processed USING btree (key_hash);


CREATE INDEX incoming_processed_20261225_000000_key_hash_idx ON ferryman.incoming_processed_20261225_000000 USING btree (key_hash);


CREATE INDEX incoming_processed_default_correlation_id_idx ON ferryman.incoming_processed_default USING btree (correlation_id) WHERE (correlation_id IS NOT NULL);


CREATE INDEX incoming_processed_default_id_idx ON ferryman.incoming_processed_default USING btree (id);


CREATE INDEX incoming_processed_default_key_hash_idx ON ferryman.incoming_processed_default USING btree (key_hash);


CREATE INDEX job_history_id_idx ON ONLY ferryman.job_history USING btree (id);


CREATE INDEX job_discarded_id_idx ON ONLY ferryman.job_discarded USING btree (id);


CREATE INDEX job_discarded_default_id_idx ON ferryman.job_discarded_default USING btree (id);


CREATE INDEX job_history_kind_id_idx ON ONLY ferryman.job_history USING btree (kind, id);


CREATE INDEX job_discarded_kind_id_idx ON ONLY ferryman.job_discarded USING btree (kind, id);


CREATE INDEX job_discarded_default_kind_id_idx ON ferryman.job_discarded_default USING btree (kind, id);


CREATE INDEX job_history_kind_id_idx1 ON ONLY ferryman.job_history USING btree (kind, id) WHERE (error IS NOT NULL);


CREATE INDEX job_discarded_kind_id_idx1 ON ONLY ferryman.job_discarded USING btree (kind, id) WHERE (error IS NOT NULL);


CREATE INDEX job_discarded_default_kind_id_idx1 ON ferryman.job_discarded_default USING btree (kind, id) WHERE (error IS NOT NULL);


CREATE INDEX job_history_name_id_idx ON ONLY ferryman.job_history USING btree (name, id);


CREATE INDEX job_discarded_name_id_idx ON ONLY ferryman.job_discarded USING btree (name, id);


CREATE INDEX job_discarded_default_name_id_idx ON ferryman.job_discarded_default USING btree (name, id);


CREATE INDEX job_done_id_idx ON ONLY ferryman.job_done USING btree (id);


CREATE INDEX job_done_default_id_idx ON ferryman.job_done_default USING btree (id);


CREATE INDEX job_done_kind_id_idx ON ONLY ferryman.job_done USING btree (kind, id);


CREATE INDEX job_done_default_kind_id_idx ON ferryman.job_done_default USING btree (kind, id);


CREATE INDEX job_done_kind_id_idx1 ON ONLY ferryman.job_done USING btree (kind, id) WHERE (error IS NOT NULL);


CREATE INDEX job_done_default_kind_id_idx1 ON ferryman.job_done_default USING btree (kind, id) WHERE (error IS NOT NULL);


CREATE INDEX job_done_name_id_idx ON ONLY ferryman.job_done USING btree (name, id);


CREATE INDEX job_done_default_name_id_idx ON ferryman.job_done_default USING btree (name, id);


CREATE INDEX job_due_at_idx ON ferryman.job USING btree (due_at) WHERE (status = 'waiting'::text);


CREATE INDEX job_holder_idx ON ferryman.job USING btree (holder) WHERE (status = 'running'::text);


CREATE INDEX job_id_idx ON ferryman.job USING btree (id) WHERE ((status = 'failed'::text) OR (stalls > 0));


CREATE UNIQUE INDEX job_key ON ferryman.job USING btree (kind, key) WHERE ((key IS NOT NULL) AND (status <> 'failed'::text));


CREATE INDEX job_pool_priority_due_at_idx ON ferryman.job USING btree (pool, priority DESC, due_at) WHERE (status = 'queued'::text);


CREATE INDEX job_wait_job_idx ON ferryman.job_wait USING btree (job) WHERE fresh;


CREATE INDEX job_wait_subject_idx ON ferryman.job_wait USING btree (subject);


CREATE INDEX outgoing_history_correlation_id_idx ON ONLY ferryman.outgoing_history USING btree (correlation_id) WHERE (correlation_id IS NOT NULL);


CREATE INDEX outgoing_cancelled_correlation_id_idx ON ONLY ferryman.outgoing_cancelled USING btree (correlation_id) WHERE (correlation_id IS NOT NULL);


CREATE INDEX outgoing_cancelled_default_correlation_id_idx ON ferryman.outgoing_cancelled_default USING btree (correlation_id) WHERE (correlation_id IS NOT NULL);


CREATE INDEX outgoing_history_id_idx ON ONLY ferryman.outgoing_history USING btree (id);


CREATE INDEX outgoing_cancelled_id_idx ON ONLY ferryman.outgoing_cancelled USING btree (id);


CREATE INDEX outgoing_cancelled_default_id_idx ON ferryman.outgoing_cancelled_default USING btree (id);


CREATE INDEX outgoing_history_key_hash_idx ON ONLY ferryman.outgoing_history USING btree (key_hash);


CREATE INDEX outgoing_cancelled_key_hash_idx ON ONLY ferryman.outgoing_cancelled USING btree (key_hash);


CREATE INDEX outgoing_cancelled_default_key_hash_idx ON ferryman.outgoing_cancelled_default USING btree (key_hash);


CREATE INDEX outgoing_discarded_correlation_id_idx ON ONLY ferryman.outgoing_discarded USING btree (correlation_id) WHERE (correlation_id IS NOT NULL);


CREATE INDEX outgoing_discarded_default_correlation_id_idx ON ferryman.outgoing_discarded_default USING btree (correlation_id) WHERE (correlation_id IS NOT NULL);


CREATE INDEX outgoing_discarded_id_idx ON ONLY ferryman.outgoing_discarded USING btree (id);


CREATE INDEX outgoing_discarded_default_id_idx ON ferryman.outgoing_discarded_default USING btree (id);


CREATE INDEX outgoing_discarded_key_hash_idx ON ONLY ferryman.outgoing_discarded USING btree (key_hash);


CREATE INDEX outgoing_discarded_default_key_hash_idx ON ferryman.outgoing_discarded_default USING btree (key_hash);


CREATE INDEX outgoing_duplicate_correlation_id_idx ON ONLY ferryman.outgoing_duplicate USING btree (correlation_id) WHERE (correlation_id IS NOT NULL);


CREATE INDEX outgoing_duplicate_default_correlation_id_idx ON ferryman.outgoing_duplicate_default USING btree (correlation_id) WHERE (correlation_id IS NOT NULL);


CREATE INDEX outgoing_duplicate_id_idx ON ONLY ferryman.outgoing_duplicate USING btree (id);


CREATE INDEX outgoing_duplicate_default_id_idx ON ferryman.outgoing_duplicate_default USING btree (id);


CREATE INDEX outgoing_duplicate_key_hash_idx ON ONLY ferryman.outgoing_duplicate USING btree (key_hash);


CREATE INDEX outgoing_duplicate_default_key_hash_idx ON ferryman.outgoing_duplicate_default USING btree (key_hash);


CREATE INDEX outgoing_sent_correlation_id_idx ON ONLY ferryman.outgoing_sent USING btree (correlation_id) WHERE (correlation_id IS NOT NULL);


CREATE INDEX outgoing_sent_20261225_000000_correlation_id_idx ON ferryman.outgoing_sent_20261225_000000 USING btree (correlation_id) WHERE (correlation_id IS NOT NULL);


CREATE INDEX outgoing_sent_id_idx ON ONLY ferryman.outgoing_sent USING btree (id);


CREATE INDEX outgoing_sent_20261225_000000_id_idx ON ferryman.outgoing_sent_20261225_000000 USING btree (id);


CREATE INDEX outgoing_sent_key_hash_idx ON ONLY ferryman.outgoing_sent USING btree (key_hash);


CREATE INDEX outgoing_sent_20261225_000000_key_hash_idx ON ferryman.outgoing_sent_20261225_000000 USING btree (key_hash);


CREATE INDEX outgoing_sent_default_correlation_id_idx ON ferryman.outgoing_sent_default USING btree (correlation_id) WHERE (correlation_id IS NOT NULL);


CREATE INDEX outgoing_sent_default_id_idx ON ferryman.outgoing_sent_default USING btree (id);


CREATE INDEX outgoing_sent_default_key_hash_idx ON ferryman.outgoing_sent_default USING btree (key_hash);


CREATE INDEX parked_lane_stage_due_at_idx ON ferryman.parked USING btree (lane, stage, due_at) WHERE (due_at IS NOT NULL);


CREATE INDEX parked_lane_stage_key_hash_idx ON ferryman.parked USING btree (lane, stage, key_hash) WHERE ("position" IS NOT NULL);


CREATE INDEX signal_at_idx ON ferryman.signal USING btree (at) WHERE (NOT fresh);


CREATE INDEX signal_id_idx ON ferryman.signal USING btree (id) WHERE fresh;


CREATE INDEX signal_subject_id_idx ON ferryman.signal USING btree (subject, id);


CREATE INDEX tally_minute_idx ON ferryman.tally USING btree (minute);


CREATE INDEX to_deserialize_lane_position_idx ON ferryman.to_deserialize USING btree (lane, "position");


CREATE INDEX to_publish_lane_position_idx ON ferryman.to_publish USING btree (lane, "position");


CREATE INDEX to_serialize_key_hash_idx ON ferryman.to_serialize USING btree (key_hash) WHERE ((data IS NOT NULL) OR (ready_at IS NOT NULL));


CREATE INDEX to_serialize_lane_position_idx ON ferryman.to_serialize USING btree (lane, "position");


ALTER INDEX ferryman.incoming_history_correlation_id_idx ATTACH PARTITION ferryman.incoming_discarded_correlation_id_idx;


ALTER INDEX ferryman.incoming_discarded_correlation_id_idx ATTACH PARTITION ferryman.incoming_discarded_default_correlation_id_idx;


ALTER INDEX ferryman.incoming_discarded_id_idx ATTACH PARTITION ferryman.incoming_discarded_default_id_idx;


ALTER INDEX ferryman.incoming_discarded_key_hash_idx ATTACH PARTITION ferryman.incoming_discarded_default_key_hash_idx;


ALTER INDEX ferryman.incoming_history_id_idx ATTACH PARTITION ferryman.incoming_discarded_id_idx;


ALTER INDEX ferryman.incoming_history_key_hash_idx ATTACH PARTITION ferryman.incoming_discarded_key_hash_idx;


ALTER INDEX ferryman.incoming_history_correlation_id_idx ATTACH PARTITION ferryman.incoming_duplicate_correlation_id_idx;


ALTER INDEX ferryman.incoming_duplicate_correlation_id_idx ATTACH PARTITION ferryman.incoming_duplicate_default_correlation_id_idx;


ALTER INDEX ferryman.incoming_duplicate_id_idx ATTACH PARTITION ferryman.incoming_duplicate_default_id_idx;


ALTER INDEX ferryman.incoming_duplicate_key_hash_idx ATTACH PARTITION ferryman.incoming_duplicate_default_key_hash_idx;


ALTER INDEX ferryman.incoming_history_id_idx ATTACH PARTITION ferryman.incoming_duplicate_id_idx;


ALTER INDEX ferryman.incoming_history_key_hash_idx ATTACH PARTITION ferryman.incoming_duplicate_key_hash_idx;


ALTER INDEX ferryman.incoming_processed_correlation_id_idx ATTACH PARTITION ferryman.incoming_processed_20261225_000000_correlation_id_idx;


ALTER INDEX ferryman.incoming_processed_id_idx ATTACH PARTITION ferryman.incoming_processed_20261225_000000_id_idx;


ALTER INDEX ferryman.incoming_processed_key_hash_idx ATTACH PARTITION ferryman.incoming_processed_20261225_000000_key_hash_idx;


ALTER INDEX ferryman.incoming_history_correlation_id_idx ATTACH PARTITION ferryman.incoming_processed_correlation_id_idx;


ALTER INDEX ferryman.incoming_processed_correlation_id_idx ATTACH PARTITION ferryman.incoming_processed_default_correlation_id_idx;


ALTER INDEX ferryman.incoming_processed_id_idx ATTACH PARTITION ferryman.incoming_processed_default_id_idx;


ALTER INDEX ferryman.incoming_processed_key_hash_idx ATTACH PARTITION ferryman.incoming_processed_default_key_hash_idx;


ALTER INDEX ferryman.incoming_history_id_idx ATTACH PARTITION ferryman.incoming_processed_id_idx;


ALTER INDEX ferryman.incoming_history_key_hash_idx ATTACH PARTITION ferryman.incoming_processed_key_hash_idx;


ALTER INDEX ferryman.job_discarded_id_idx ATTACH PARTITION ferryman.job_discarded_default_id_idx;


ALTER INDEX ferryman.job_discarded_kind_id_idx ATTACH PARTITION ferryman.job_discarded_default_kind_id_idx;


ALTER INDEX ferryman.job_discarded_kind_id_idx1 ATTACH PARTITION ferryman.job_discarded_default_kind_id_idx1;


ALTER INDEX ferryman.job_discarded_name_id_idx ATTACH PARTITION ferryman.job_discarded_default_name_id_idx;


ALTER INDEX ferryman.job_history_id_idx ATTACH PARTITION ferryman.job_discarded_id_idx;


ALTER INDEX ferryman.job_history_kind_id_idx ATTACH PARTITION ferryman.job_discarded_kind_id_idx;


ALTER INDEX ferryman.job_history_kind_id_idx1 ATTACH PARTITION ferryman.job_discarded_kind_id_idx1;


ALTER INDEX ferryman.job_history_name_id_idx ATTACH PARTITION ferryman.job_discarded_name_id_idx;


ALTER INDEX ferryman.job_done_id_idx ATTACH PARTITION ferryman.job_done_default_id_idx;


ALTER INDEX ferryman.job_done_kind_id_idx ATTACH PARTITION ferryman.job_done_default_kind_id_idx;


ALTER INDEX ferryman.job_done_kind_id_idx1 ATTACH PARTITION ferryman.job_done_default_kind_id_idx1;


ALTER INDEX ferryman.job_done_name_id_idx ATTACH PARTITION ferryman.job_done_default_name_id_idx;


ALTER INDEX ferryman.job_history_id_idx ATTACH PARTITION ferryman.job_done_id_idx;


ALTER INDEX ferryman.job_history_kind_id_idx ATTACH PARTITION ferryman.job_done_kind_id_idx;


ALTER INDEX ferryman.job_history_kind_id_idx1 ATTACH PARTITION ferryman.job_done_kind_id_idx1;


ALTER INDEX ferryman.job_history_name_id_idx ATTACH PARTITION ferryman.job_done_name_id_idx;


ALTER INDEX ferryman.outgoing_history_correlation_id_idx ATTACH PARTITION ferryman.outgoing_cancelled_correlation_id_idx;


ALTER INDEX ferryman.outgoing_cancelled_correlation_id_idx ATTACH PARTITION ferryman.outgoing_cancelled_default_correlation_id_idx;


ALTER INDEX ferryman.outgoing_cancelled_id_idx ATTACH PARTITION ferryman.outgoing_cancelled_default_id_idx;


ALTER INDEX ferryman.outgoing_cancelled_key_hash_idx ATTACH PARTITION ferryman.outgoing_cancelled_default_key_hash_idx;


ALTER INDEX ferryman.outgoing_history_id_idx ATTACH PARTITION ferryman.outgoing_cancelled_id_idx;


ALTER INDEX ferryman.outgoing_history_key_hash_idx ATTACH PARTITION ferryman.outgoing_cancelled_key_hash_idx;


ALTER INDEX ferryman.outgoing_history_correlation_id_idx ATTACH PARTITION ferryman.outgoing_discarded_correlation_id_idx;


ALTER INDEX ferryman.outgoing_discarded_correlation_id_idx ATTACH PARTITION ferryman.outgoing_discarded_default_correlation_id_idx;


ALTER INDEX ferryman.outgoing_discarded_id_idx ATTACH PARTITION ferryman.outgoing_discarded_default_id_idx;


ALTER INDEX ferryman.outgoing_discarded_key_hash_idx ATTACH PARTITION ferryman.outgoing_discarded_default_key_hash_idx;


ALTER INDEX ferryman.outgoing_history_id_idx ATTACH PARTITION ferryman.outgoing_discarded_id_idx;


ALTER INDEX ferryman.outgoing_history_key_hash_idx ATTACH PARTITION ferryman.outgoing_discarded_key_hash_idx;


ALTER INDEX ferryman.outgoing_history_correlation_id_idx ATTACH PARTITION ferryman.outgoing_duplicate_correlation_id_idx;


ALTER INDEX ferryman.outgoing_duplicate_correlation_id_idx ATTACH PARTITION ferryman.outgoing_duplicate_default_correlation_id_idx;


ALTER INDEX ferryman.outgoing_duplicate_id_idx ATTACH PARTITION ferryman.outgoing_duplicate_default_id_idx;


ALTER INDEX ferryman.outgoing_duplicate_key_hash_idx ATTACH PARTITION ferryman.outgoing_duplicate_default_key_hash_idx;


ALTER INDEX ferryman.outgoing_history_id_idx ATTACH PARTITION ferryman.outgoing_duplicate_id_idx;


ALTER INDEX ferryman.outgoing_history_key_hash_idx ATTACH PARTITION ferryman.outgoing_duplicate_key_hash_idx;


ALTER INDEX ferryman.outgoing_sent_correlation_id_idx ATTACH PARTITION ferryman.outgoing_sent_20261225_000000_correlation_id_idx;


ALTER INDEX ferryman.outgoing_sent_id_idx ATTACH PARTITION ferryman.outgoing_sent_20261225_000000_id_idx;


ALTER INDEX ferryman.outgoing_sent_key_hash_idx ATTACH PARTITION ferryman.outgoing_sent_20261225_000000_key_hash_idx;


ALTER INDEX ferryman.outgoing_history_correlation_id_idx ATTACH PARTITION ferryman.outgoing_sent_correlation_id_idx;


ALTER INDEX ferryman.outgoing_sent_correlation_id_idx ATTACH PARTITION ferryman.outgoing_sent_default_correlation_id_idx;


ALTER INDEX ferryman.outgoing_sent_id_idx ATTACH PARTITION ferryman.outgoing_sent_default_id_idx;


ALTER INDEX ferryman.outgoing_sent_key_hash_idx ATTACH PARTITION ferryman.outgoing_sent_default_key_hash_idx;


ALTER INDEX ferryman.outgoing_history_id_idx ATTACH PARTITION ferryman.outgoing_sent_id_idx;


ALTER INDEX ferryman.outgoing_history_key_hash_idx ATTACH PARTITION ferryman.outgoing_sent_key_hash_idx;


CREATE TRIGGER ferryman_capture_1_0_delete AFTER DELETE ON public.item REFERENCING OLD TABLE AS _old FOR EACH STATEMENT EXECUTE FUNCTION ferryman.capture_1_0();

ALTER TABLE public.item ENABLE ALWAYS TRIGGER ferryman_capture_1_0_delete;


CREATE TRIGGER ferryman_capture_1_0_insert AFTER INSERT ON public.item REFERENCING NEW TABLE AS _new FOR EACH STATEMENT EXECUTE FUNCTION ferryman.capture_1_0();

ALTER TABLE public.item ENABLE ALWAYS TRIGGER ferryman_capture_1_0_insert;


CREATE TRIGGER ferryman_capture_1_0_truncate BEFORE TRUNCATE ON public.item FOR EACH STATEMENT EXECUTE FUNCTION ferryman.capture_1_0();

ALTER TABLE public.item ENABLE ALWAYS TRIGGER ferryman_capture_1_0_truncate;


CREATE TRIGGER ferryman_capture_1_0_update AFTER UPDATE ON public.item REFERENCING OLD TABLE AS _old NEW TABLE AS _new FOR EACH STATEMENT EXECUTE FUNCTION ferryman.capture_1_0();

ALTER TABLE public.item ENABLE ALWAYS TRIGGER ferryman_capture_1_0_update;


ALTER TABLE ONLY ferryman.lane
    ADD CONSTRAINT lane_endpoint_fkey FOREIGN KEY (endpoint) REFERENCES ferryman.endpoint(id);


ALTER TABLE ONLY ferryman.loaded
    ADD CONSTRAINT loaded_endpoint_fkey FOREIGN KEY (endpoint) REFERENCES ferryman.endpoint(id);


REVOKE ALL ON FUNCTION ferryman.capture_1_0() FROM PUBLIC;


REVOKE ALL ON FUNCTION ferryman.key_1(text) FROM PUBLIC;


REVOKE ALL ON FUNCTION ferryman.register(producer text, messages json, OUT id bigint, OUT refusal text) FROM PUBLIC;


REVOKE ALL ON FUNCTION ferryman.signal_replies(correlation_ids text[], payloads text[]) FROM PUBLIC;


REVOKE ALL ON FUNCTION ferryman.start_event(event_name text, event_params json) FROM PUBLIC;
