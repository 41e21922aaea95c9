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


CREATE TYPE ferryman.batch AS (
	lane integer,
	messages integer,
	first_id bigint,
	last_id bigint,
	first_position bigint,
	last_position bigint,
	id bigint[],
	"position" bigint[],
	key_hash integer[],
	registered_at timestamp with time zone[],
	key text[],
	origin text[],
	via text[],
	data text[],
	ready_at timestamp with time zone[],
	body bytea[],
	content_type text[],
	state boolean[],
	topic text[],
	raw_key bytea[],
	headers bytea[],
	type text[],
	message_id text[],
	reply_to text[],
	correlation_id text[],
	sequence bigint[],
	partition integer[],
	"offset" bigint[],
	"timestamp" timestamp with time zone[],
	requeued boolean[],
	forced boolean[],
	attempts integer[],
	last_tried_at timestamp with time zone[],
	error text[],
	log text[],
	journal jsonb[],
	body_prefix bytea
);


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


CREATE DOMAIN ferryman.producer_name AS text;


CREATE FUNCTION ferryman.add_to_tally(lane integer, status text, messages bigint, first_id bigint, last_id bigint, delay double precision) RETURNS void
    LANGUAGE plpgsql
    AS $_$
#variable_conflict use_column
begin
    if $3 > 0 then
        insert into ferryman.tally as t (lane, status, minute, messages, first_id, last_id, delay)
        values ($1, $2, date_trunc('minute', now()), $3, $4, $5, $6)
        on conflict (lane, status, minute) do update set
            messages = t.messages + excluded.messages, delay = t.delay + excluded.delay,
            first_id = least(t.first_id, excluded.first_id), last_id = greatest(t.last_id, excluded.last_id);
    end if;
end $_$;


CREATE FUNCTION ferryman.archive_incoming(b ferryman.batch, status text) RETURNS void
    LANGUAGE plpgsql
    AS $$
#variable_conflict use_variable
begin
    insert into ferryman.incoming_batch select (b).*, status, now();
    perform ferryman.add_to_tally(b.lane, status, b.messages, b.first_id, b.last_id, (
        select sum(date_part('epoch', statement_timestamp() - registered)) from (select unnest(b.registered_at)) m (registered)));
end $$;


CREATE FUNCTION ferryman.archive_outgoing(b ferryman.batch, status text) RETURNS void
    LANGUAGE plpgsql
    AS $$
#variable_conflict use_variable
begin
    insert into ferryman.outgoing_batch select (b).*, status, now();
    perform ferryman.add_to_tally(b.lane, status, b.messages, b.first_id, b.last_id, (
        select sum(date_part('epoch', statement_timestamp() - registered)) from (select unnest(b.registered_at)) m (registered)));
end $$;


CREATE FUNCTION ferryman.arrival() RETURNS timestamp with time zone[]
    LANGUAGE sql STABLE
    AS $$
    select nullif(current_setting('ferryman.arrival', true), '')::timestamptz[]
$$;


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
    _old_rows refcursor;
    _before record;
    _after record;
    _has_moved_keys boolean := false;
begin
    if string_to_array(current_setting('ferryman.suppressed', true), ',') && array[E'*', E'items'] then
        return null;
    end if;
    
    begin
        if tg_op = 'UPDATE' then
            _keys := null;
            open _old_rows no scroll for select coalesce("item".*) as _row, case when "item"."id" is not null then "item"."id"::text collate "C" end as _key
                from _old as "item";
            for _after in select coalesce("item".*) as _row, case when "item"."id" is not null then "item"."id"::text collate "C" end as _key
                from _new as "item" loop
                fetch _old_rows into _before;
                if _before._key = _after._key then
                    if _before._row *<> _after._row then
                        _keys := array_append(_keys, _after._key);
                    end if;
                elsif _before._key is not null or _after._key is not null then
                    _keys := array_append(_keys, _before._key);
                    _keys := array_append(_keys, _after._key);
                    _has_moved_keys := true;
                end if;
            end loop;
            close _old_rows;
            if _has_moved_keys then
                _keys := array(select distinct _key collate "C" from unnest(_keys) _key where _key is not null);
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
    exception when syntax_error_or_access_rule_violation then begin
        if tg_op = 'UPDATE' then
            _keys := array(select distinct "item"."id"::text collate "C" from _old as "item" where "item"."id" is not null union select distinct "item"."id"::text collate "C" from _new as "item" where "item"."id" is not null);
        elsif tg_op = 'INSERT' then
            _keys := array(select distinct "item"."id"::text collate "C" from _new as "item" where "item"."id" is not null);
        elsif tg_op = 'DELETE' then
            _keys := array(select distinct "item"."id"::text collate "C" from _old as "item" where "item"."id" is not null);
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
        when transaction_rollback or lock_not_available or insufficient_resources or operator_intervention then
            raise;
        when others then
            perform ferryman.record_capture_error(1, tg_table_name, sqlerrm);
            return null;
    end;
    if cardinality(_keys) > 0 then
        if cardinality(_keys) < 128 then
            insert into ferryman.to_serialize
            (id, position, lane, key_hash, registered_at, key, origin, via, data)
        select _number, _number, ferryman.lane_of(1, 4, hashtext(_key)), hashtext(_key),
            statement_timestamp(), _key, nullif(current_setting('ferryman.origin', true), ''), null, _row
        from (
            select ferryman.next_number() as _number, unnest(_keys) as _key,
                null as _row
            where not exists (select from ferryman.pause where stage = 'register' and target = any (ferryman.pause_targets('producer', E'items', E'main')))
        ) _changes;
        elsif not exists (select from ferryman.pause where stage = 'register' and target = any (ferryman.pause_targets('producer', E'items', E'main'))) then
            perform ferryman.queue_keys(1, 4, _keys);
        end if;
    end if;
    return null;
end$$;


CREATE FUNCTION ferryman.change_data(before text, after text) RETURNS text
    LANGUAGE sql STABLE
    AS $_$
    select '{"$change":[' || pg_current_xact_id()::text || ',' || length(before)::text || '],"before":' || before
        || ',"after":' || after || '}'
$_$;


CREATE FUNCTION ferryman.claim_deserialize(lane integer, cursor bigint, watched xid8[], floors bigint[], max_rows integer, max_bytes integer) RETURNS TABLE(b ferryman.batch, stored_at bigint, last bigint, is_full boolean, snapshot text)
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET work_mem TO '64MB'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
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
            where q.lane = lane and q.stage = 'deserialize' and q.first_position > after);
        with head as materialized (
            select q.position, coalesce(octet_length(q.body), octet_length(q.data), 0) + coalesce(octet_length(q.headers), 0) as size
            from ferryman.to_deserialize q
            where q.lane = lane and q.position > after and q.position < coalesce(next_batch, 9223372036854775807)
            order by q.position limit max_rows
        )
        select sum(size), case when sum(size) <= max_bytes then max(position) else (
            select max(position) from (select position, sum(size) over (order by position) - size as before from head) sized
            where before < max_bytes
        ) end
        into bytes, last_row from head;
        if last_row is not null then
            select min(m.lane), count(*)::integer, min(m.id), max(m.id), min(m.position), max(m.position), array_agg(m."id"), array_agg(m."position"), array_agg(m."key_hash"), array_agg(m."registered_at"), ferryman.null_if_unused(array_agg(m."key")), ferryman.null_if_unused(array_agg(m."origin")), ferryman.null_if_unused(array_agg(m."via")), ferryman.null_if_unused(array_agg(m."data")), ferryman.null_if_unused(array_agg(m."ready_at")), ferryman.null_if_unused(array_agg(m."body")), ferryman.null_if_unused(array_agg(m."content_type")), ferryman.null_if_unused(array_agg(m."state")), ferryman.null_if_unused(array_agg(m."topic")), ferryman.null_if_unused(array_agg(m."raw_key")), ferryman.null_if_unused(array_agg(m."headers")), ferryman.null_if_unused(array_agg(m."type")), ferryman.null_if_unused(array_agg(m."message_id")), ferryman.null_if_unused(array_agg(m."reply_to")), ferryman.null_if_unused(array_agg(m."correlation_id")), ferryman.null_if_unused(array_agg(m."sequence")), ferryman.null_if_unused(array_agg(m."partition")), ferryman.null_if_unused(array_agg(m."offset")), ferryman.null_if_unused(array_agg(m."timestamp")), ferryman.null_if_unused(array_agg(m."requeued")), ferryman.null_if_unused(array_agg(m."forced")), ferryman.null_if_unused(array_agg(m."attempts")), ferryman.null_if_unused(array_agg(m."last_tried_at")), ferryman.null_if_unused(array_agg(m."error")), ferryman.null_if_unused(array_agg(m."log")), ferryman.null_if_unused(array_agg(m."journal")), null::bytea into b from (
                select * from ferryman.to_deserialize q where q.lane = lane and q.position > after and q.position <= last_row
                order by q.position) m;
            stored_at := null;
            return next;
            after := last_row;
            reach := greatest(reach, last_row);
            max_rows := max_rows - b.messages;
            max_bytes := greatest(max_bytes - bytes, 0);
        end if;
        exit when max_rows <= 0 or max_bytes <= 0 or next_batch is null;

        select q."lane", q."messages", q."first_id", q."last_id", q."first_position", q."last_position", q."id", q."position", q."key_hash", q."registered_at", q."key", q."origin", q."via", q."data", q."ready_at", q."body", q."content_type", q."state", q."topic", q."raw_key", q."headers", q."type", q."message_id", q."reply_to", q."correlation_id", q."sequence", q."partition", q."offset", q."timestamp", q."requeued", q."forced", q."attempts", q."last_tried_at", q."error", q."log", q."journal", q."body_prefix" into b from ferryman.queued_batch q
        where q.lane = lane and q.stage = 'deserialize' and q.first_position = next_batch;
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
            (select min(q.position) from ferryman.to_deserialize q where q.lane = lane and q.position > after),
            (select min(q.first_position) from ferryman.queued_batch q
            where q.lane = lane and q.stage = 'deserialize' and q.first_position > after));
    end if;
    b := null;
    stored_at := null;
    last := least(reach, following - 1);
    is_full := following is not null;
    snapshot := pg_current_snapshot()::text || ':' || pg_current_xact_id()::text;
    return next;
end $$;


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
    arrived_at timestamp with time zone,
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
    elsif not exists (
        select from ferryman.pause where stage = 'jobs' and target = any (ferryman.pause_targets('pool', wanted_pool, null))
    ) then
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


CREATE FUNCTION ferryman.claim_publish(lane integer, cursor bigint, watched xid8[], floors bigint[], max_rows integer, max_bytes integer) RETURNS TABLE(b ferryman.batch, stored_at bigint, last bigint, is_full boolean, snapshot text)
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET work_mem TO '64MB'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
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
            where q.lane = lane and q.stage = 'publish' and q.first_position > after);
        with head as materialized (
            select q.position, coalesce(octet_length(q.body), octet_length(q.data), 0) + coalesce(octet_length(q.headers), 0) as size
            from ferryman.to_publish q
            where q.lane = lane and q.position > after and q.position < coalesce(next_batch, 9223372036854775807)
            order by q.position limit max_rows
        )
        select sum(size), case when sum(size) <= max_bytes then max(position) else (
            select max(position) from (select position, sum(size) over (order by position) - size as before from head) sized
            where before < max_bytes
        ) end
        into bytes, last_row from head;
        if last_row is not null then
            select min(m.lane), count(*)::integer, min(m.id), max(m.id), min(m.position), max(m.position), array_agg(m."id"), array_agg(m."position"), array_agg(m."key_hash"), array_agg(m."registered_at"), ferryman.null_if_unused(array_agg(m."key")), ferryman.null_if_unused(array_agg(m."origin")), ferryman.null_if_unused(array_agg(m."via")), ferryman.null_if_unused(array_agg(m."data")), ferryman.null_if_unused(array_agg(m."ready_at")), ferryman.null_if_unused(array_agg(m."body")), ferryman.null_if_unused(array_agg(m."content_type")), ferryman.null_if_unused(array_agg(m."state")), ferryman.null_if_unused(array_agg(m."topic")), ferryman.null_if_unused(array_agg(m."raw_key")), ferryman.null_if_unused(array_agg(m."headers")), ferryman.null_if_unused(array_agg(m."type")), ferryman.null_if_unused(array_agg(m."message_id")), ferryman.null_if_unused(array_agg(m."reply_to")), ferryman.null_if_unused(array_agg(m."correlation_id")), ferryman.null_if_unused(array_agg(m."sequence")), ferryman.null_if_unused(array_agg(m."partition")), ferryman.null_if_unused(array_agg(m."offset")), ferryman.null_if_unused(array_agg(m."timestamp")), ferryman.null_if_unused(array_agg(m."requeued")), ferryman.null_if_unused(array_agg(m."forced")), ferryman.null_if_unused(array_agg(m."attempts")), ferryman.null_if_unused(array_agg(m."last_tried_at")), ferryman.null_if_unused(array_agg(m."error")), ferryman.null_if_unused(array_agg(m."log")), ferryman.null_if_unused(array_agg(m."journal")), null::bytea into b from (
                select * from ferryman.to_publish q where q.lane = lane and q.position > after and q.position <= last_row
                order by q.position) m;
            stored_at := null;
            return next;
            after := last_row;
            reach := greatest(reach, last_row);
            max_rows := max_rows - b.messages;
            max_bytes := greatest(max_bytes - bytes, 0);
        end if;
        exit when max_rows <= 0 or max_bytes <= 0 or next_batch is null;

        select q."lane", q."messages", q."first_id", q."last_id", q."first_position", q."last_position", q."id", q."position", q."key_hash", q."registered_at", q."key", q."origin", q."via", q."data", q."ready_at", q."body", q."content_type", q."state", q."topic", q."raw_key", q."headers", q."type", q."message_id", q."reply_to", q."correlation_id", q."sequence", q."partition", q."offset", q."timestamp", q."requeued", q."forced", q."attempts", q."last_tried_at", q."error", q."log", q."journal", q."body_prefix" into b from ferryman.queued_batch q
        where q.lane = lane and q.stage = 'publish' and q.first_position = next_batch;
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
            (select min(q.position) from ferryman.to_publish q where q.lane = lane and q.position > after),
            (select min(q.first_position) from ferryman.queued_batch q
            where q.lane = lane and q.stage = 'publish' and q.first_position > after));
    end if;
    b := null;
    stored_at := null;
    last := least(reach, following - 1);
    is_full := following is not null;
    snapshot := pg_current_snapshot()::text || ':' || pg_current_xact_id()::text;
    return next;
end $$;


CREATE FUNCTION ferryman.claim_serialize(lane integer, cursor bigint, watched xid8[], floors bigint[], max_rows integer, max_bytes integer) RETURNS TABLE(b ferryman.batch, stored_at bigint, last bigint, is_full boolean, snapshot text)
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET work_mem TO '64MB'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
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
            where q.lane = lane and q.stage = 'serialize' and q.first_position > after);
        with head as materialized (
            select q.position, coalesce(octet_length(q.body), octet_length(q.data), 0) + coalesce(octet_length(q.headers), 0) as size
            from ferryman.to_serialize q
            where q.lane = lane and q.position > after and q.position < coalesce(next_batch, 9223372036854775807)
            order by q.position limit max_rows
        )
        select sum(size), case when sum(size) <= max_bytes then max(position) else (
            select max(position) from (select position, sum(size) over (order by position) - size as before from head) sized
            where before < max_bytes
        ) end
        into bytes, last_row from head;
        if last_row is not null then
            select min(m.lane), count(*)::integer, min(m.id), max(m.id), min(m.position), max(m.position), array_agg(m."id"), array_agg(m."position"), array_agg(m."key_hash"), array_agg(m."registered_at"), ferryman.null_if_unused(array_agg(m."key")), ferryman.null_if_unused(array_agg(m."origin")), ferryman.null_if_unused(array_agg(m."via")), ferryman.null_if_unused(array_agg(m."data")), ferryman.null_if_unused(array_agg(m."ready_at")), ferryman.null_if_unused(array_agg(m."body")), ferryman.null_if_unused(array_agg(m."content_type")), ferryman.null_if_unused(array_agg(m."state")), ferryman.null_if_unused(array_agg(m."topic")), ferryman.null_if_unused(array_agg(m."raw_key")), ferryman.null_if_unused(array_agg(m."headers")), ferryman.null_if_unused(array_agg(m."type")), ferryman.null_if_unused(array_agg(m."message_id")), ferryman.null_if_unused(array_agg(m."reply_to")), ferryman.null_if_unused(array_agg(m."correlation_id")), ferryman.null_if_unused(array_agg(m."sequence")), ferryman.null_if_unused(array_agg(m."partition")), ferryman.null_if_unused(array_agg(m."offset")), ferryman.null_if_unused(array_agg(m."timestamp")), ferryman.null_if_unused(array_agg(m."requeued")), ferryman.null_if_unused(array_agg(m."forced")), ferryman.null_if_unused(array_agg(m."attempts")), ferryman.null_if_unused(array_agg(m."last_tried_at")), ferryman.null_if_unused(array_agg(m."error")), ferryman.null_if_unused(array_agg(m."log")), ferryman.null_if_unused(array_agg(m."journal")), null::bytea into b from (
                select * from ferryman.to_serialize q where q.lane = lane and q.position > after and q.position <= last_row
                order by q.position) m;
            stored_at := null;
            return next;
            after := last_row;
            reach := greatest(reach, last_row);
            max_rows := max_rows - b.messages;
            max_bytes := greatest(max_bytes - bytes, 0);
        end if;
        exit when max_rows <= 0 or max_bytes <= 0 or next_batch is null;

        select q."lane", q."messages", q."first_id", q."last_id", q."first_position", q."last_position", q."id", q."position", q."key_hash", q."registered_at", q."key", q."origin", q."via", q."data", q."ready_at", q."body", q."content_type", q."state", q."topic", q."raw_key", q."headers", q."type", q."message_id", q."reply_to", q."correlation_id", q."sequence", q."partition", q."offset", q."timestamp", q."requeued", q."forced", q."attempts", q."last_tried_at", q."error", q."log", q."journal", q."body_prefix" into b from ferryman.queued_batch q
        where q.lane = lane and q.stage = 'serialize' and q.first_position = next_batch;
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
            (select min(q.position) from ferryman.to_serialize q where q.lane = lane and q.position > after),
            (select min(q.first_position) from ferryman.queued_batch q
            where q.lane = lane and q.stage = 'serialize' and q.first_position > after));
    end if;
    b := null;
    stored_at := null;
    last := least(reach, following - 1);
    is_full := following is not null;
    snapshot := pg_current_snapshot()::text || ':' || pg_current_xact_id()::text;
    return next;
end $$;


CREATE FUNCTION ferryman.close_job(job_id bigint, outcome text, answer json) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
begin
    with gone as (delete from ferryman.job where id = job_id returning *),
        unawaited as (delete from ferryman.job_wait where job = job_id),
        kept as (
            insert into ferryman.job_kept select id, checkpoint, arrived_at, holder from gone where outcome = 'discarded'),
        unlisted as (delete from ferryman.job_item where job = job_id and outcome = 'done'),
        taken as (delete from ferryman.job_step where job = job_id and outcome = 'done' returning number, record)
    insert into ferryman.job_history
    select id, kind, name, event, key, pool, priority, params, done, total, definition, step, created_at, started_at, turns,
        error, journal, answer, (select json_agg(record order by number) from taken), outcome, clock_timestamp()
    from gone;
end $$;


CREATE FUNCTION ferryman.date_before_fence() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
begin
    new.finished_at := tg_argv[0]::timestamptz;
    return new;
end $$;


CREATE FUNCTION ferryman.definition_version(text[], text[]) RETURNS text
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $_$
begin
    return (
select array(
    select concat(named,
        array(select xmin from pg_attribute where attrelid = named order by attnum),
        array(select oid from pg_attrdef where adrelid = named order by oid),
        array(select xmin from pg_index where indrelid = named order by indexrelid),
        array(select oid from pg_constraint where conrelid = named order by oid),
        array(
            select (select concat(t.xmin,
                array(select xmin from pg_enum where enumtypid = t.oid order by oid),
                case when typtype = 'd' and typcategory = 'E' then array(select xmin from pg_enum order by oid) end,
                array(select xmin from pg_attribute where attrelid = typrelid order by attnum)
            ) from pg_type t where t.oid = a.atttypid)
            from pg_attribute a where attrelid = named and atttypid >= 16384 order by attnum))
    from unnest($1::text[], $2::text[]) _names (exact, folded),
        lateral (select coalesce(to_regclass(exact), to_regclass(folded))::oid offset 0) _found (named)
)::text
);
end $_$;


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
    AS $$
begin
    perform set_config('synchronous_commit', 'off', true);
    perform ferryman.wake_jobs();
    insert into ferryman.stage (name, dispatched_at) values ('jobs', now()) on conflict (name) do update set dispatched_at = now();
    return query select * from ferryman.pools_with_jobs();
end $$;


CREATE FUNCTION ferryman.drop_superseded_keys(lane integer, batch_position bigint, kept bigint[]) RETURNS void
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
#variable_conflict use_variable
declare
    b ferryman.batch;
    superseded ferryman.batch;
    rest ferryman.batch;
begin
    delete from ferryman.queued_batch q
    where q.lane = lane and q.stage = 'serialize' and q.first_position = batch_position and q.messages > cardinality(kept)
    returning q."lane", q."messages", q."first_id", q."last_id", q."first_position", q."last_position", q."id", q."position", q."key_hash", q."registered_at", q."key", q."origin", q."via", q."data", q."ready_at", q."body", q."content_type", q."state", q."topic", q."raw_key", q."headers", q."type", q."message_id", q."reply_to", q."correlation_id", q."sequence", q."partition", q."offset", q."timestamp", q."requeued", q."forced", q."attempts", q."last_tried_at", q."error", q."log", q."journal", q."body_prefix" into b;
    if not found then
        return;
    end if;
    superseded := b;
    if kept <> '{}' then
        select min(m.lane), count(*)::integer, min(m.id), max(m.id), min(m.position), max(m.position), array_agg(m."id"), array_agg(m."position"), array_agg(m."key_hash"), array_agg(m."registered_at"), ferryman.null_if_unused(array_agg(m."key")), ferryman.null_if_unused(array_agg(m."origin")), ferryman.null_if_unused(array_agg(m."via")), ferryman.null_if_unused(array_agg(m."data")), ferryman.null_if_unused(array_agg(m."ready_at")), ferryman.null_if_unused(array_agg(m."body")), ferryman.null_if_unused(array_agg(m."content_type")), ferryman.null_if_unused(array_agg(m."state")), ferryman.null_if_unused(array_agg(m."topic")), ferryman.null_if_unused(array_agg(m."raw_key")), ferryman.null_if_unused(array_agg(m."headers")), ferryman.null_if_unused(array_agg(m."type")), ferryman.null_if_unused(array_agg(m."message_id")), ferryman.null_if_unused(array_agg(m."reply_to")), ferryman.null_if_unused(array_agg(m."correlation_id")), ferryman.null_if_unused(array_agg(m."sequence")), ferryman.null_if_unused(array_agg(m."partition")), ferryman.null_if_unused(array_agg(m."offset")), ferryman.null_if_unused(array_agg(m."timestamp")), ferryman.null_if_unused(array_agg(m."requeued")), ferryman.null_if_unused(array_agg(m."forced")), ferryman.null_if_unused(array_agg(m."attempts")), ferryman.null_if_unused(array_agg(m."last_tried_at")), ferryman.null_if_unused(array_agg(m."error")), ferryman.null_if_unused(array_agg(m."log")), ferryman.null_if_unused(array_agg(m."journal")), null::bytea into superseded from (select unnest(b."id") as "id", unnest(b."position") as "position", b.lane, unnest(b."key_hash") as "key_hash", unnest(b."registered_at") as "registered_at", unnest(b."key") as "key", unnest(b."origin") as "origin", unnest(b."via") as "via", unnest(b."data") as "data", unnest(b."ready_at") as "ready_at", (select coalesce(b.body_prefix || '', '')) || unnest(b."body") as "body", unnest(b."content_type") as "content_type", unnest(b."state") as "state", unnest(b."topic") as "topic", unnest(b."raw_key") as "raw_key", unnest(b."headers") as "headers", unnest(b."type") as "type", unnest(b."message_id") as "message_id", unnest(b."reply_to") as "reply_to", unnest(b."correlation_id") as "correlation_id", unnest(b."sequence") as "sequence", unnest(b."partition") as "partition", unnest(b."offset") as "offset", unnest(b."timestamp") as "timestamp", unnest(b."requeued") as "requeued", unnest(b."forced") as "forced", unnest(b."attempts") as "attempts", unnest(b."last_tried_at") as "last_tried_at", unnest(b."error") as "error", unnest(b."log") as "log", unnest(b."journal") as "journal") m where m.id not in (select unnest(kept));
        select min(m.lane), count(*)::integer, min(m.id), max(m.id), min(m.position), max(m.position), array_agg(m."id"), array_agg(m."position"), array_agg(m."key_hash"), array_agg(m."registered_at"), ferryman.null_if_unused(array_agg(m."key")), ferryman.null_if_unused(array_agg(m."origin")), ferryman.null_if_unused(array_agg(m."via")), ferryman.null_if_unused(array_agg(m."data")), ferryman.null_if_unused(array_agg(m."ready_at")), ferryman.null_if_unused(array_agg(m."body")), ferryman.null_if_unused(array_agg(m."content_type")), ferryman.null_if_unused(array_agg(m."state")), ferryman.null_if_unused(array_agg(m."topic")), ferryman.null_if_unused(array_agg(m."raw_key")), ferryman.null_if_unused(array_agg(m."headers")), ferryman.null_if_unused(array_agg(m."type")), ferryman.null_if_unused(array_agg(m."message_id")), ferryman.null_if_unused(array_agg(m."reply_to")), ferryman.null_if_unused(array_agg(m."correlation_id")), ferryman.null_if_unused(array_agg(m."sequence")), ferryman.null_if_unused(array_agg(m."partition")), ferryman.null_if_unused(array_agg(m."offset")), ferryman.null_if_unused(array_agg(m."timestamp")), ferryman.null_if_unused(array_agg(m."requeued")), ferryman.null_if_unused(array_agg(m."forced")), ferryman.null_if_unused(array_agg(m."attempts")), ferryman.null_if_unused(array_agg(m."last_tried_at")), ferryman.null_if_unused(array_agg(m."error")), ferryman.null_if_unused(array_agg(m."log")), ferryman.null_if_unused(array_agg(m."journal")), null::bytea into rest from (select unnest(b."id") as "id", unnest(b."position") as "position", b.lane, unnest(b."key_hash") as "key_hash", unnest(b."registered_at") as "registered_at", unnest(b."key") as "key", unnest(b."origin") as "origin", unnest(b."via") as "via", unnest(b."data") as "data", unnest(b."ready_at") as "ready_at", (select coalesce(b.body_prefix || '', '')) || unnest(b."body") as "body", unnest(b."content_type") as "content_type", unnest(b."state") as "state", unnest(b."topic") as "topic", unnest(b."raw_key") as "raw_key", unnest(b."headers") as "headers", unnest(b."type") as "type", unnest(b."message_id") as "message_id", unnest(b."reply_to") as "reply_to", unnest(b."correlation_id") as "correlation_id", unnest(b."sequence") as "sequence", unnest(b."partition") as "partition", unnest(b."offset") as "offset", unnest(b."timestamp") as "timestamp", unnest(b."requeued") as "requeued", unnest(b."forced") as "forced", unnest(b."attempts") as "attempts", unnest(b."last_tried_at") as "last_tried_at", unnest(b."error") as "error", unnest(b."log") as "log", unnest(b."journal") as "journal") m where m.id in (select unnest(kept));
        rest.first_position := batch_position;
        insert into ferryman.queued_batch select 'serialize', (rest).*;
    end if;
    perform ferryman.archive_outgoing(superseded, 'duplicate');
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


CREATE FUNCTION ferryman.endpoint_of(lane integer) RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $$ select lane / 64 $$;


CREATE FUNCTION ferryman.enqueue(text, text, bytea) RETURNS bigint
    LANGUAGE sql
    AS $_$
    select ferryman.enqueue($1, $2, bytes => $3 )
$_$;


CREATE FUNCTION ferryman.enqueue(text, text, json) RETURNS bigint
    LANGUAGE sql
    AS $_$
    select ferryman.enqueue($1, $2, data => $3 )
$_$;


CREATE FUNCTION ferryman.enqueue(text, text, jsonb) RETURNS bigint
    LANGUAGE sql
    AS $_$
    select ferryman.enqueue($1, $2, data => $3::json )
$_$;


CREATE FUNCTION ferryman.enqueue(ferryman.producer_name, text, bytea, delay interval DEFAULT NULL::interval, at timestamp with time zone DEFAULT NULL::timestamp with time zone) RETURNS bigint
    LANGUAGE sql
    AS $_$
    select ferryman.enqueue($1, $2, bytes => $3 , delay => $4, at => $5)
$_$;


CREATE FUNCTION ferryman.enqueue(ferryman.producer_name, text, json, delay interval DEFAULT NULL::interval, at timestamp with time zone DEFAULT NULL::timestamp with time zone) RETURNS bigint
    LANGUAGE sql
    AS $_$
    select ferryman.enqueue($1, $2, data => $3 , delay => $4, at => $5)
$_$;


CREATE FUNCTION ferryman.enqueue(ferryman.producer_name, text, jsonb, delay interval DEFAULT NULL::interval, at timestamp with time zone DEFAULT NULL::timestamp with time zone) RETURNS bigint
    LANGUAGE sql
    AS $_$
    select ferryman.enqueue($1, $2, data => $3::json , delay => $4, at => $5)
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


CREATE FUNCTION ferryman.enqueue(producer ferryman.producer_name, key text DEFAULT NULL::text, body text DEFAULT NULL::text, data json DEFAULT NULL::json, headers json DEFAULT NULL::json, type text DEFAULT NULL::text, topic text DEFAULT NULL::text, reply_to text DEFAULT NULL::text, correlation_id text DEFAULT NULL::text, content_type text DEFAULT NULL::text, deleted boolean DEFAULT false, bytes bytea DEFAULT NULL::bytea, delay interval DEFAULT NULL::interval, at timestamp with time zone DEFAULT NULL::timestamp with time zone) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
declare
    result record;
begin
    select * into result from ferryman.register(producer, json_build_array(json_build_object(
        'key', key, 'body', encode(coalesce(convert_to(body, 'UTF8'), bytes), 'base64'), 'data', data::text,
        'type', type, 'topic', topic, 'reply_to', reply_to, 'correlation_id', correlation_id,
        'content_type', content_type, 'deleted', deleted, 'delay', date_part('epoch', now() + delay - now()), 'at', at,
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


CREATE FUNCTION ferryman.event_names() RETURNS SETOF text
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
    select name from ferryman.event where not retired
$$;


CREATE FUNCTION ferryman.event_param(params json, field text) RETURNS text
    LANGUAGE plpgsql IMMUTABLE
    AS $$
declare
    -- No operator reads a document that has a NUL anywhere.
    readable json := replace(params::text, E'\\u0000', E'\\u0001');
begin
    return coalesce(readable ->> field, readable #>> array(
        select coalesce(name[1], name[2], name[3])
        from regexp_matches(field, E'\\["([^"]*)"\\]|\\[''([^'']*)''\\]|([^].[]+)', 'g') name));
end $$;


CREATE FUNCTION ferryman.fingerprints_agree(one text, other text) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$
    select starts_with(one, other) or starts_with(other, one)
$$;


CREATE FUNCTION ferryman.finish_deserialize(lane integer, positions bigint[], status text, tried boolean, topic text, partitions integer[], offsets bigint[], logs text[], reasons text[]) RETURNS integer
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET work_mem TO '32MB'
    AS $$
#variable_conflict use_variable
declare
    moved integer;
begin
    with taken as (
        -- A row is found in the sorted array by binary search. A join would be at the mercy of the planner's estimates.
        delete from ferryman.to_deserialize q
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
                    + coalesce(octet_length(t.headers), 0) > 16384 as alone
        from taken t
    ),
    as_rows as (
        insert into ferryman.incoming_history ("id", "position", "lane", "key_hash", "registered_at", "key", "origin", "via", "data", "ready_at", "body", "content_type", "state", "topic", "raw_key", "headers", "type", "message_id", "reply_to", "correlation_id", "sequence", "partition", "offset", "timestamp", "requeued", "forced", "attempts", "last_tried_at", "error", "log", "journal", status, finished_at)
        select m."id", m."position", m."lane", m."key_hash", m."registered_at", m."key", m."origin", m."via", m."data", m."ready_at", m."body", m."content_type", m."state", m."topic", m."raw_key", m."headers", m."type", m."message_id", m."reply_to", m."correlation_id", m."sequence", m."partition", m."offset", m."timestamp", m."requeued", m."forced", m."attempts", m."last_tried_at", m."error", m."log", m."journal", status, now() from finished m where m.alone
    ),
    as_batch as (
        insert into ferryman.incoming_batch
        select min(m.lane), count(*)::integer, min(m.id), max(m.id), min(m.position), max(m.position), array_agg(m."id"), array_agg(m."position"), array_agg(m."key_hash"), array_agg(m."registered_at"), ferryman.null_if_unused(array_agg(m."key")), ferryman.null_if_unused(array_agg(m."origin")), ferryman.null_if_unused(array_agg(m."via")), ferryman.null_if_unused(array_agg(m."data")), ferryman.null_if_unused(array_agg(m."ready_at")), ferryman.null_if_unused(array_agg(m."body")), ferryman.null_if_unused(array_agg(m."content_type")), ferryman.null_if_unused(array_agg(m."state")), ferryman.null_if_unused(array_agg(m."topic")), ferryman.null_if_unused(array_agg(m."raw_key")), ferryman.null_if_unused(array_agg(m."headers")), ferryman.null_if_unused(array_agg(m."type")), ferryman.null_if_unused(array_agg(m."message_id")), ferryman.null_if_unused(array_agg(m."reply_to")), ferryman.null_if_unused(array_agg(m."correlation_id")), ferryman.null_if_unused(array_agg(m."sequence")), ferryman.null_if_unused(array_agg(m."partition")), ferryman.null_if_unused(array_agg(m."offset")), ferryman.null_if_unused(array_agg(m."timestamp")), ferryman.null_if_unused(array_agg(m."requeued")), ferryman.null_if_unused(array_agg(m."forced")), ferryman.null_if_unused(array_agg(m."attempts")), ferryman.null_if_unused(array_agg(m."last_tried_at")), ferryman.null_if_unused(array_agg(m."error")), ferryman.null_if_unused(array_agg(m."log")), ferryman.null_if_unused(array_agg(m."journal")), null::bytea, status, now() from finished m where not m.alone having count(*) > 0
    )
    select count(*), ferryman.add_to_tally(
        lane, status, count(*), min(m.id), max(m.id), sum(date_part('epoch', statement_timestamp() - m.registered_at)))
    into moved from finished m;
    return moved;
end $$;


CREATE FUNCTION ferryman.finish_publish(lane integer, positions bigint[], status text, tried boolean, topic text, partitions integer[], offsets bigint[], logs text[], reasons text[]) RETURNS integer
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET work_mem TO '32MB'
    AS $$
#variable_conflict use_variable
declare
    moved integer;
begin
    with taken as (
        -- A row is found in the sorted array by binary search. A join would be at the mercy of the planner's estimates.
        delete from ferryman.to_publish q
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
                    + coalesce(octet_length(t.headers), 0) > 16384 as alone
        from taken t
    ),
    as_rows as (
        insert into ferryman.outgoing_history ("id", "position", "lane", "key_hash", "registered_at", "key", "origin", "via", "data", "ready_at", "body", "content_type", "state", "topic", "raw_key", "headers", "type", "message_id", "reply_to", "correlation_id", "sequence", "partition", "offset", "timestamp", "requeued", "forced", "attempts", "last_tried_at", "error", "log", "journal", status, finished_at)
        select m."id", m."position", m."lane", m."key_hash", m."registered_at", m."key", m."origin", m."via", m."data", m."ready_at", m."body", m."content_type", m."state", m."topic", m."raw_key", m."headers", m."type", m."message_id", m."reply_to", m."correlation_id", m."sequence", m."partition", m."offset", m."timestamp", m."requeued", m."forced", m."attempts", m."last_tried_at", m."error", m."log", m."journal", status, now() from finished m where m.alone
    ),
    as_batch as (
        insert into ferryman.outgoing_batch
        select min(m.lane), count(*)::integer, min(m.id), max(m.id), min(m.position), max(m.position), array_agg(m."id"), array_agg(m."position"), array_agg(m."key_hash"), array_agg(m."registered_at"), ferryman.null_if_unused(array_agg(m."key")), ferryman.null_if_unused(array_agg(m."origin")), ferryman.null_if_unused(array_agg(m."via")), ferryman.null_if_unused(array_agg(m."data")), ferryman.null_if_unused(array_agg(m."ready_at")), ferryman.null_if_unused(array_agg(m."body")), ferryman.null_if_unused(array_agg(m."content_type")), ferryman.null_if_unused(array_agg(m."state")), ferryman.null_if_unused(array_agg(m."topic")), ferryman.null_if_unused(array_agg(m."raw_key")), ferryman.null_if_unused(array_agg(m."headers")), ferryman.null_if_unused(array_agg(m."type")), ferryman.null_if_unused(array_agg(m."message_id")), ferryman.null_if_unused(array_agg(m."reply_to")), ferryman.null_if_unused(array_agg(m."correlation_id")), ferryman.null_if_unused(array_agg(m."sequence")), ferryman.null_if_unused(array_agg(m."partition")), ferryman.null_if_unused(array_agg(m."offset")), ferryman.null_if_unused(array_agg(m."timestamp")), ferryman.null_if_unused(array_agg(m."requeued")), ferryman.null_if_unused(array_agg(m."forced")), ferryman.null_if_unused(array_agg(m."attempts")), ferryman.null_if_unused(array_agg(m."last_tried_at")), ferryman.null_if_unused(array_agg(m."error")), ferryman.null_if_unused(array_agg(m."log")), ferryman.null_if_unused(array_agg(m."journal")), null::bytea, status, now() from finished m where not m.alone having count(*) > 0
    )
    select count(*), ferryman.add_to_tally(
        lane, status, count(*), min(m.id), max(m.id), sum(date_part('epoch', statement_timestamp() - m.registered_at)))
    into moved from finished m;
    return moved;
end $$;


CREATE FUNCTION ferryman.finish_serialize(lane integer, positions bigint[], status text, tried boolean, topic text, partitions integer[], offsets bigint[], logs text[], reasons text[]) RETURNS integer
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET work_mem TO '32MB'
    AS $$
#variable_conflict use_variable
declare
    moved integer;
begin
    with taken as (
        -- A row is found in the sorted array by binary search. A join would be at the mercy of the planner's estimates.
        delete from ferryman.to_serialize q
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
                    + coalesce(octet_length(t.headers), 0) > 16384 as alone
        from taken t
    ),
    as_rows as (
        insert into ferryman.outgoing_history ("id", "position", "lane", "key_hash", "registered_at", "key", "origin", "via", "data", "ready_at", "body", "content_type", "state", "topic", "raw_key", "headers", "type", "message_id", "reply_to", "correlation_id", "sequence", "partition", "offset", "timestamp", "requeued", "forced", "attempts", "last_tried_at", "error", "log", "journal", status, finished_at)
        select m."id", m."position", m."lane", m."key_hash", m."registered_at", m."key", m."origin", m."via", m."data", m."ready_at", m."body", m."content_type", m."state", m."topic", m."raw_key", m."headers", m."type", m."message_id", m."reply_to", m."correlation_id", m."sequence", m."partition", m."offset", m."timestamp", m."requeued", m."forced", m."attempts", m."last_tried_at", m."error", m."log", m."journal", status, now() from finished m where m.alone
    ),
    as_batch as (
        insert into ferryman.outgoing_batch
        select min(m.lane), count(*)::integer, min(m.id), max(m.id), min(m.position), max(m.position), array_agg(m."id"), array_agg(m."position"), array_agg(m."key_hash"), array_agg(m."registered_at"), ferryman.null_if_unused(array_agg(m."key")), ferryman.null_if_unused(array_agg(m."origin")), ferryman.null_if_unused(array_agg(m."via")), ferryman.null_if_unused(array_agg(m."data")), ferryman.null_if_unused(array_agg(m."ready_at")), ferryman.null_if_unused(array_agg(m."body")), ferryman.null_if_unused(array_agg(m."content_type")), ferryman.null_if_unused(array_agg(m."state")), ferryman.null_if_unused(array_agg(m."topic")), ferryman.null_if_unused(array_agg(m."raw_key")), ferryman.null_if_unused(array_agg(m."headers")), ferryman.null_if_unused(array_agg(m."type")), ferryman.null_if_unused(array_agg(m."message_id")), ferryman.null_if_unused(array_agg(m."reply_to")), ferryman.null_if_unused(array_agg(m."correlation_id")), ferryman.null_if_unused(array_agg(m."sequence")), ferryman.null_if_unused(array_agg(m."partition")), ferryman.null_if_unused(array_agg(m."offset")), ferryman.null_if_unused(array_agg(m."timestamp")), ferryman.null_if_unused(array_agg(m."requeued")), ferryman.null_if_unused(array_agg(m."forced")), ferryman.null_if_unused(array_agg(m."attempts")), ferryman.null_if_unused(array_agg(m."last_tried_at")), ferryman.null_if_unused(array_agg(m."error")), ferryman.null_if_unused(array_agg(m."log")), ferryman.null_if_unused(array_agg(m."journal")), null::bytea, status, now() from finished m where not m.alone having count(*) > 0
    )
    select count(*), ferryman.add_to_tally(
        lane, status, count(*), min(m.id), max(m.id), sum(date_part('epoch', statement_timestamp() - m.registered_at)))
    into moved from finished m;
    return moved;
end $$;


CREATE FUNCTION ferryman.first_lane(endpoint integer) RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $$ select endpoint * 64 $$;


CREATE FUNCTION ferryman.fold_changes(lane integer, positions bigint[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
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


CREATE FUNCTION ferryman.fold_key_batches(lane integer, first bigint, last bigint) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET jit TO 'off'
    SET work_mem TO '64MB'
    AS $$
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


CREATE FUNCTION ferryman.has_any(hashes integer[], wanted integer[]) RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE COST 1000 PARALLEL SAFE
    AS $$
begin
    if cardinality(wanted) <= 4 then
        return hashes && wanted;
    end if;
    return exists (select from (select unnest(hashes)) b (hash) where (hash in (select unnest(wanted))) is true);
end $$;


CREATE FUNCTION ferryman.has_definition(exact_names text[], folded_names text[], version text) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
begin
    return (select ferryman.definition_version(exact_names, folded_names)) = version;
end $$;


CREATE FUNCTION ferryman.has_overdue_delay(lane integer, key_hash integer) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $_$
declare
    moment timestamptz := clock_timestamp();
begin
    return exists (
        select from ferryman.parked p
        where p.status = 'delayed' and p.key_hash = $2 and p.lane + 0 = $1 and p.due_at <= moment);
end $_$;


CREATE FUNCTION ferryman.has_overdue_delays(endpoint integer, lanes integer) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
declare
    moment timestamptz := clock_timestamp();
begin
    return exists (select from generate_series(ferryman.first_lane(endpoint), ferryman.first_lane(endpoint) + lanes - 1) l (id), lateral (
        select from ferryman.parked p where p.status = 'delayed' and p.lane = l.id and p.due_at <= moment
        order by p.due_at, p.id limit 1) due);
end $$;


CREATE FUNCTION ferryman.holds_lane(stage text, lane integer, token text, fingerprint text) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
#variable_conflict use_variable
declare
    missed tid;
begin
    loop
        perform from ferryman.lane l
        where l.ctid = ferryman.lane_row(stage, lane) and l.holder = token and exists (
            select from ferryman.endpoint e where e.id = l.endpoint and ferryman.fingerprints_agree(e.fingerprint, fingerprint))
        for share;
        exit when found or missed is not distinct from ferryman.lane_row(stage, lane);
        missed := ferryman.lane_row(stage, lane);
    end loop;
    return found;
end $$;


CREATE FUNCTION ferryman.is_change(data text) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $_$
    select starts_with(data, '{"$change":[') is true
$_$;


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


CREATE FUNCTION ferryman.lane_row(stage text, lane integer) RETURNS tid
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
#variable_conflict use_variable
begin
    -- With `l.id = lane` the planner would drop the order as pointless.
    return (select l.ctid from ferryman.lane l where l.stage = stage and l.id between lane and lane order by l.id desc limit 1);
end $$;


CREATE FUNCTION ferryman.lane_rows(stage text) RETURNS tid[]
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
#variable_conflict use_variable
begin
    return array(
        with recursive lanes (id, row_id) as (
            select 2147483647, null::tid
            union all
            select next.* from lanes, lateral (
                select l.id, l.ctid from ferryman.lane l where l.stage = stage and l.id < lanes.id order by l.id desc limit 1) next
        )
        select row_id from lanes where row_id is not null);
end $$;


CREATE FUNCTION ferryman.last_lane(endpoint integer) RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $$ select (endpoint + 1) * 64 - 1 $$;


CREATE FUNCTION ferryman.light_load_deserialize(lane integer) RETURNS bigint
    LANGUAGE plpgsql STABLE
    AS $$
#variable_conflict use_variable
declare
    most constant integer := 4000 / 2;
    after bigint;
    load bigint;
    batched bigint;
begin
    select l.cursor, (
        select coalesce(sum(1 + size / 1024), 0) from (
            select coalesce(octet_length(q.body), octet_length(q.data), 0) + coalesce(octet_length(q.headers), 0)
            from ferryman.to_deserialize q where q.lane = lane and q.position > l.cursor order by q.position limit most + 1
        ) head (size)
    ), (
        select coalesce(sum(messages), 0) from (
            select b.messages from ferryman.queued_batch b
            where b.lane = lane and b.stage = 'deserialize' and b.first_position > l.cursor
            order by b.first_position limit most / 32 + 1
        ) head
    ) into after, load, batched
    from ferryman.lane l
    where l.ctid = ferryman.lane_row('deserialize', lane) and l.unreleased = 0 and l.suspects = 0 and l.error is null
        and l.doubt_due_at is null
        and not exists (select from ferryman.parked p where p.lane = lane and p.stage = 'deserialize' and p.due_at <= now())
        and not exists (select from ferryman.parked p where p.lane = lane and p.stage = 'deserialize' and p.position is not null);
    load := load + batched;
    if batched > 0 and load <= most and 'deserialize' <> 'serialize' then
        -- Appending to an array decompresses it, which gives its size.
        select load + sum(coalesce(pg_column_size(b.body || '{}'), 0) + coalesce(pg_column_size(b.headers || '{}'), 0)
            + coalesce(octet_length(b.body_prefix), 0)::bigint * b.messages) / 1024 into load
        from ferryman.queued_batch b where b.lane = lane and b.stage = 'deserialize' and b.first_position > after;
    end if;
    return case when load <= most then load end;
end $$;


CREATE FUNCTION ferryman.light_load_publish(lane integer) RETURNS bigint
    LANGUAGE plpgsql STABLE
    AS $$
#variable_conflict use_variable
declare
    most constant integer := 4000 / 2;
    after bigint;
    load bigint;
    batched bigint;
begin
    select l.cursor, (
        select coalesce(sum(1 + size / 1024), 0) from (
            select coalesce(octet_length(q.body), octet_length(q.data), 0) + coalesce(octet_length(q.headers), 0)
            from ferryman.to_publish q where q.lane = lane and q.position > l.cursor order by q.position limit most + 1
        ) head (size)
    ), (
        select coalesce(sum(messages), 0) from (
            select b.messages from ferryman.queued_batch b
            where b.lane = lane and b.stage = 'publish' and b.first_position > l.cursor
            order by b.first_position limit most / 32 + 1
        ) head
    ) into after, load, batched
    from ferryman.lane l
    where l.ctid = ferryman.lane_row('publish', lane) and l.unreleased = 0 and l.suspects = 0 and l.error is null
        and l.doubt_due_at is null
        and not exists (select from ferryman.parked p where p.lane = lane and p.stage = 'publish' and p.due_at <= now())
        and not exists (select from ferryman.parked p where p.lane = lane and p.stage = 'publish' and p.position is not null);
    load := load + batched;
    if batched > 0 and load <= most and 'publish' <> 'serialize' then
        -- Appending to an array decompresses it, which gives its size.
        select load + sum(coalesce(pg_column_size(b.body || '{}'), 0) + coalesce(pg_column_size(b.headers || '{}'), 0)
            + coalesce(octet_length(b.body_prefix), 0)::bigint * b.messages) / 1024 into load
        from ferryman.queued_batch b where b.lane = lane and b.stage = 'publish' and b.first_position > after;
    end if;
    return case when load <= most then load end;
end $$;


CREATE FUNCTION ferryman.light_load_serialize(lane integer) RETURNS bigint
    LANGUAGE plpgsql STABLE
    AS $$
#variable_conflict use_variable
declare
    most constant integer := 4000 / 2;
    after bigint;
    load bigint;
    batched bigint;
begin
    select l.cursor, (
        select coalesce(sum(1 + size / 1024), 0) from (
            select coalesce(octet_length(q.body), octet_length(q.data), 0) + coalesce(octet_length(q.headers), 0)
            from ferryman.to_serialize q where q.lane = lane and q.position > l.cursor order by q.position limit most + 1
        ) head (size)
    ), (
        select coalesce(sum(messages), 0) from (
            select b.messages from ferryman.queued_batch b
            where b.lane = lane and b.stage = 'serialize' and b.first_position > l.cursor
            order by b.first_position limit most / 32 + 1
        ) head
    ) into after, load, batched
    from ferryman.lane l
    where l.ctid = ferryman.lane_row('serialize', lane) and l.unreleased = 0 and l.suspects = 0 and l.error is null
        and l.doubt_due_at is null
        and not exists (select from ferryman.parked p where p.lane = lane and p.stage = 'serialize' and p.due_at <= now())
        and not exists (select from ferryman.parked p where p.lane = lane and p.stage = 'serialize' and p.position is not null);
    load := load + batched;
    if batched > 0 and load <= most and 'serialize' <> 'serialize' then
        -- Appending to an array decompresses it, which gives its size.
        select load + sum(coalesce(pg_column_size(b.body || '{}'), 0) + coalesce(pg_column_size(b.headers || '{}'), 0)
            + coalesce(octet_length(b.body_prefix), 0)::bigint * b.messages) / 1024 into load
        from ferryman.queued_batch b where b.lane = lane and b.stage = 'serialize' and b.first_position > after;
    end if;
    return case when load <= most then load end;
end $$;


CREATE FUNCTION ferryman.mark_batch_sent(lane integer, batch_position bigint, topic text, partitions integer[], offsets bigint[]) RETURNS integer
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
#variable_conflict use_variable
declare
    b ferryman.batch;
begin
    delete from ferryman.queued_batch q where q.lane = lane and q.stage = 'publish' and q.first_position = batch_position
        and q.messages = cardinality(offsets)
    returning q."lane", q."messages", q."first_id", q."last_id", q."first_position", q."last_position", q."id", q."position", q."key_hash", q."registered_at", q."key", q."origin", q."via", q."data", q."ready_at", q."body", q."content_type", q."state", q."topic", q."raw_key", q."headers", q."type", q."message_id", q."reply_to", q."correlation_id", q."sequence", q."partition", q."offset", q."timestamp", q."requeued", q."forced", q."attempts", q."last_tried_at", q."error", q."log", q."journal", q."body_prefix" into b;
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


CREATE FUNCTION ferryman.mark_batches_processed(lane integer, batch_positions bigint[]) RETURNS integer
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
#variable_conflict use_variable
declare
    moved integer;
begin
    with taken as (
        delete from ferryman.queued_batch q
        where q.lane = lane and q.stage = 'deserialize' and q.first_position = any (batch_positions) returning q.*
    ),
    archived as (
        insert into ferryman.incoming_batch (lane, messages, first_id, last_id, first_position, last_position,
            id, position, key_hash, registered_at, key, origin, via, body, content_type, state, topic, raw_key, headers,
            type, message_id, reply_to, sequence, partition, "offset", timestamp, forced, last_tried_at, status, finished_at)
        select b.lane, b.messages, b.first_id, b.last_id, b.first_position, b.last_position,
            b.id, b.position, b.key_hash, b.registered_at, b.key, b.origin, b.via, b.body, b.content_type, b.state, b.topic,
            b.raw_key, b.headers, b.type, b.message_id, b.reply_to, b.sequence, b.partition, b."offset", b.timestamp,
            b.forced, array_fill(now(), array[b.messages]), 'processed', now()
        from taken b
    )
    -- The messages of a batch were loaded at one time.
    select coalesce(sum(b.messages), 0), ferryman.add_to_tally(lane, 'processed', sum(b.messages), min(b.first_id),
        max(b.last_id), sum(b.messages * date_part('epoch', statement_timestamp() - b.registered_at[1])))
    into moved from taken b;
    return moved;
end $$;


CREATE FUNCTION ferryman.newest_batched_incoming(endpoint integer, status text, hashes integer[], after_id bigint, after_position bigint) RETURNS TABLE(id bigint, "position" bigint, id_at_position bigint, lane integer, key_hash integer, key text, topic text, raw_key bytea, via text, state boolean, ready_at timestamp with time zone)
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'on'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_custom_plan'
    AS $$
#variable_conflict use_variable
begin
    return query
    select max(m.id), max(m.position), (max(array[m.position, m.id]))[2], m.lane, m.key_hash, m.key,
        m.topic, m.raw_key, m.via, m.state, max(m.ready_at)
    from ferryman.incoming_in_batch m
    where m.status = status and m.lane between endpoint * 64 and (endpoint + 1) * 64 - 1
        and m.batch_last_id + 0 > after_id and m.batch_last_position > after_position and m.key_hash = any (hashes)
        and (m.batch_messages < 100 and m.batch_key_hashes && hashes
            or m.batch_messages >= 100 and ferryman.has_any(m.batch_key_hashes, hashes))
    group by m.lane, m.key_hash, m.key, m.topic, m.raw_key, m.via, m.state, m.ready_at is null;
end $$;


CREATE FUNCTION ferryman.newest_batched_outgoing(endpoint integer, status text, hashes integer[], after_id bigint, after_position bigint) RETURNS TABLE(id bigint, "position" bigint, id_at_position bigint, lane integer, key_hash integer, key text, topic text, raw_key bytea, via text, state boolean, ready_at timestamp with time zone)
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'on'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_custom_plan'
    AS $$
#variable_conflict use_variable
begin
    return query
    select max(m.id), max(m.position), (max(array[m.position, m.id]))[2], m.lane, m.key_hash, m.key,
        m.topic, m.raw_key, m.via, m.state, max(m.ready_at)
    from ferryman.outgoing_in_batch m
    where m.status = status and m.lane between endpoint * 64 and (endpoint + 1) * 64 - 1
        and m.batch_last_id + 0 > after_id and m.batch_last_position > after_position and m.key_hash = any (hashes)
        and (m.batch_messages < 100 and m.batch_key_hashes && hashes
            or m.batch_messages >= 100 and ferryman.has_any(m.batch_key_hashes, hashes))
    group by m.lane, m.key_hash, m.key, m.topic, m.raw_key, m.via, m.state, m.ready_at is null;
end $$;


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


CREATE FUNCTION ferryman.null_if_unused(elements anyarray) RETURNS anyarray
    LANGUAGE sql IMMUTABLE
    AS $$
    select nullif(elements, array_fill(elements[0], array[coalesce(cardinality(elements), 0)]))
$$;


CREATE FUNCTION ferryman.once_if_same(elements anyarray) RETURNS anyarray
    LANGUAGE plpgsql IMMUTABLE STRICT
    AS $$
begin
    return case when elements = array_fill(elements[1], array[cardinality(elements)]) then elements[1:1] else elements end;
end $$;


CREATE FUNCTION ferryman.pack_bodies(lane integer, token text, cursor bigint, watched xid8[], floors bigint[], max_rows integer, max_bytes integer) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
#variable_conflict use_variable
begin
    perform from ferryman.to_publish q where q.lane = lane and q.position > cursor
    order by q.position offset 32 - 1 limit 1;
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
                coalesce(octet_length(q.body), 0) <= 16384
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
        where case when p.all_plain and p.messages >= 32 then exists (
            select from ferryman.lane l where l.ctid = ferryman.lane_row('publish', lane) and l.holder = token for share) end
        returning 1
    )
    delete from ferryman.to_publish q where q.ctid = any (array(select unnest(p.row_ids) from packed p, stored));
end $$;


CREATE FUNCTION ferryman.pause_targets(kind text, name text, broker text) RETURNS text[]
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $$ select array['*', 'broker:' || broker, kind || ':' || name] $$;


CREATE FUNCTION ferryman.pools_with_jobs(OUT wanting text, OUT queued bigint, OUT working bigint, OUT chosen integer) RETURNS SETOF record
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
begin
    select max_workers into chosen from ferryman.stage where name = 'jobs';
    select min(pool) into wanting from ferryman.job where status = 'queued';
    while wanting is not null loop
        if not exists (
            select from ferryman.pause where stage = 'jobs' and target = any (ferryman.pause_targets('pool', wanting, null))
        ) then
            select count(*) into queued from (select from ferryman.job where pool = wanting and status = 'queued' limit 64) q;
            select count(*) into working from ferryman.worker where stage = 'jobs' and pool = wanting and expires_at > now();
            return next;
        end if;
        select min(pool) into wanting from ferryman.job where status = 'queued' and pool > wanting;
    end loop;
end $$;


CREATE FUNCTION ferryman.producer_names() RETURNS SETOF text
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
    select unnest(name || former_names) from ferryman.endpoint where kind = 'producer'
$$;


CREATE FUNCTION ferryman.queue_bodies(lane integer, ids bigint[], hashes integer[], times timestamp with time zone[], keys text[], origins text[], bodies bytea[], content_type text) RETURNS void
    LANGUAGE plpgsql
    AS $$
#variable_conflict use_variable
declare
    size integer[] := array[cardinality(ids)];
    positions bigint[];
begin
    if cardinality(ids) < 32 then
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


CREATE FUNCTION ferryman.queue_changes(endpoint integer, lanes integer, keys text[], changes text[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_sort TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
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
    if size >= 32 * lanes and array_position(changes, null) is null then
        bytes := pg_column_size(changes || '{}');
    end if;
    if bytes is null or bytes / size > 8192 then
        insert into ferryman.to_serialize (id, position, lane, key_hash, registered_at, key, origin, data)
        select m.id, m.id, ferryman.lane_of(endpoint, lanes, hashtext(m.key)), hashtext(m.key), statement_timestamp(),
            m.key, origin, m.data
        from (select ferryman.next_number() as id, unnest(keys) as key, unnest(changes) as data) m;
    elsif size > 2000 or bytes > 2097152 then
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


CREATE FUNCTION ferryman.queue_keys(endpoint integer, lanes integer, keys text[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_sort TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
#variable_conflict use_variable
declare
    origin text := nullif(current_setting('ferryman.origin', true), '');
    start integer;
begin
    -- A transaction has its xid before it takes a number: see next_number.
    perform pg_current_xact_id();
    -- A slice of a text array is found by walking the array from its start, so a long one is halved first.
    if cardinality(keys) > 16 * 4000 then
        perform ferryman.queue_keys(endpoint, lanes, keys[:cardinality(keys) / 2]);
        perform ferryman.queue_keys(endpoint, lanes, keys[cardinality(keys) / 2 + 1:]);
        return;
    end if;
    for start in 1 .. cardinality(keys) by 4000 loop
        insert into ferryman.queued_batch (stage, lane, messages, first_id, last_id, first_position, last_position,
            id, position, key_hash, registered_at, key, origin)
        select 'serialize', b.lane, b.n, b.first, b.last, b.first, b.last, b.ids, b.ids, b.hashes,
            array_fill(statement_timestamp(), array[b.n]), b.keys, case when origin is not null then array_fill(origin, array[b.n]) end
        from (
            select ferryman.lane_of(endpoint, lanes, m.hash) as lane, count(*)::integer as n, min(m.id) as first, max(m.id) as last,
                array_agg(m.id) as ids, array_agg(m.hash) as hashes, array_agg(m.key) as keys
            from (
                select nextval('ferryman.message_number') as id, hashtext(k.key) as hash, k.key
                from (select unnest(keys[start:start + 4000 - 1])) k (key)
            ) m group by 1
        ) b;
    end loop;
end $$;


CREATE FUNCTION ferryman.queue_messages(ready ferryman.message[]) RETURNS void
    LANGUAGE plpgsql
    SET jit TO 'off'
    AS $$
begin
    with numbered as materialized (
        select r.*, (row_number() over in_lane - 1) / 4000 as by_rows,
            sum(octet_length(r.body) + coalesce(octet_length(r.headers), 0)) over in_lane / 2097152 as by_bytes
        from unnest(ready) r window in_lane as (partition by r.lane order by r.position)
    )
    insert into ferryman.queued_batch
    select 'publish', b.* from (select distinct lane, by_rows, by_bytes from numbered) part, lateral (
        select min(m.lane), count(*)::integer, min(m.id), max(m.id), min(m.position), max(m.position), array_agg(m."id"), array_agg(m."position"), array_agg(m."key_hash"), array_agg(m."registered_at"), ferryman.null_if_unused(array_agg(m."key")), ferryman.null_if_unused(array_agg(m."origin")), ferryman.null_if_unused(array_agg(m."via")), ferryman.null_if_unused(array_agg(m."data")), ferryman.null_if_unused(array_agg(m."ready_at")), ferryman.null_if_unused(array_agg(m."body")), ferryman.null_if_unused(array_agg(m."content_type")), ferryman.null_if_unused(array_agg(m."state")), ferryman.null_if_unused(array_agg(m."topic")), ferryman.null_if_unused(array_agg(m."raw_key")), ferryman.null_if_unused(array_agg(m."headers")), ferryman.null_if_unused(array_agg(m."type")), ferryman.null_if_unused(array_agg(m."message_id")), ferryman.null_if_unused(array_agg(m."reply_to")), ferryman.null_if_unused(array_agg(m."correlation_id")), ferryman.null_if_unused(array_agg(m."sequence")), ferryman.null_if_unused(array_agg(m."partition")), ferryman.null_if_unused(array_agg(m."offset")), ferryman.null_if_unused(array_agg(m."timestamp")), ferryman.null_if_unused(array_agg(m."requeued")), ferryman.null_if_unused(array_agg(m."forced")), ferryman.null_if_unused(array_agg(m."attempts")), ferryman.null_if_unused(array_agg(m."last_tried_at")), ferryman.null_if_unused(array_agg(m."error")), ferryman.null_if_unused(array_agg(m."log")), ferryman.null_if_unused(array_agg(m."journal")), null::bytea from numbered m where (m.lane, m.by_rows, m.by_bytes) = (part.lane, part.by_rows, part.by_bytes)) b;
end $$;


CREATE FUNCTION ferryman.read_after(cursor bigint, watched xid8[], floors bigint[]) RETURNS bigint
    LANGUAGE plpgsql STABLE
    AS $$
begin
    if watched = '{}' then
        return cursor;
    end if;
    return least(cursor, (
        select min(floor) from unnest(watched, floors) as w (xid, floor)
        where pg_visible_in_snapshot(xid, pg_current_snapshot())));
end $$;


CREATE FUNCTION ferryman.read_documents(reading text, keys text[], max_bytes integer) RETURNS text
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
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


CREATE FUNCTION ferryman.reap() RETURNS void
    LANGUAGE plpgsql
    AS $$
declare
    working text[] := array(
        select application_name from pg_stat_activity
        where datname = current_database() and application_name like 'ferryman worker %');
begin
    delete from ferryman.worker where token in (
        select token from ferryman.worker where expires_at <= now() for update skip locked);
    if working = '{}' then
        return;
    end if;
    perform case when not ferryman.try_to_terminate(pid) then ferryman.try_to_terminate_as_login(pid) end
    from pg_stat_activity
    where application_name = any (working) and datname = current_database() and pid <> pg_backend_pid()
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
    if cardinality(accepted) >= 32 * e.lanes then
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
                insert into ferryman.parked ("id", "position", "lane", "key_hash", "registered_at", "key", "origin", "via", "data", "ready_at", "body", "content_type", "state", "topic", "raw_key", "headers", "type", "message_id", "reply_to", "correlation_id", "sequence", "partition", "offset", "timestamp", "requeued", "forced", "attempts", "last_tried_at", "error", "log", "journal", stage, status, due_at) select (m).*, 'serialize', 'delayed', due;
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
end $_$;


CREATE FUNCTION ferryman.reopen_job(job_id bigint) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
declare
    kept ferryman.job_kept;
begin
    select * into kept from ferryman.job_kept k where job = job_id
        and not exists (select from ferryman.worker w where w.token = k.holder and w.expires_at > now())
    for update;
    if not found then
        return false;
    end if;
    insert into ferryman.job (id, kind, name, event, key, pool, priority, params, done, total, definition, step, created_at,
        started_at, turns, error, journal, status, checkpoint, arrived_at)
    select id, kind, name, event, key, pool, priority, params, done, total, definition, step, created_at,
        started_at, turns, coalesce(error, ''), journal, 'failed', kept.checkpoint, kept.arrived_at
    from ferryman.job_discarded h where id = job_id and not exists (
        select from ferryman.job o where o.kind = h.kind and o.key = h.key and o.status <> 'failed')
    on conflict do nothing;
    if not found then
        return false;
    end if;
    delete from ferryman.job_discarded where id = job_id;
    delete from ferryman.job_kept where job = job_id;
    return true;
end $$;


CREATE FUNCTION ferryman.reorder_changes(endpoint integer, lanes integer, keys text[], afters text[], present text[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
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
end $_$;


CREATE FUNCTION ferryman.require(condition boolean) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
begin
    if condition is not true then
        raise sqlstate 'FM001' using message = 'the lane has another holder, or its messages or tables have changed';
    end if;
    return true;
end $$;


CREATE FUNCTION ferryman.row_after(data text) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $$
    select left(substr(data, strpos(data, ']') + 20 + split_part(split_part(left(data, 60), ']', 1), ',', 2)::integer), -1)
$$;


CREATE FUNCTION ferryman.row_before(data text) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $$
    select substr(data, strpos(data, ']') + 11, split_part(split_part(left(data, 60), ']', 1), ',', 2)::integer)
$$;


CREATE FUNCTION ferryman.run_key(flow text, pieces text[], params json) RETURNS text
    LANGUAGE plpgsql IMMUTABLE
    AS $_$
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
end $_$;


CREATE FUNCTION ferryman.run_nested(query text) RETURNS bigint[]
    LANGUAGE plpgsql
    AS $$
declare
    result bigint[];
begin
    execute query into result;
    return result;
end $$;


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


CREATE FUNCTION ferryman.save_lane(stage text, lane integer, token text, fingerprint text, release boolean, cursor bigint, watched xid8[], floors bigint[], folded_to bigint, suspects integer, suspect bigint, suspect_runs integer, verdict text) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
#variable_conflict use_variable
declare
    missed tid;
begin
    loop
        update ferryman.lane l set
            cursor = cursor, watched = watched, floors = floors, folded_to = folded_to,
            suspects = suspects, suspect = suspect, suspect_runs = suspect_runs, verdict = verdict,
            holder = case when not release then l.holder end,
            error = case when not release then l.error end,
            crashes = case when release then 0 else l.crashes end,
            unreleased = case when release then 0 else l.unreleased end
        where l.ctid = ferryman.lane_row(stage, lane) and l.holder = token and (fingerprint is null or exists (
            select from ferryman.endpoint e where e.id = l.endpoint and ferryman.fingerprints_agree(e.fingerprint, fingerprint)));
        exit when found or missed is not distinct from ferryman.lane_row(stage, lane);
        missed := ferryman.lane_row(stage, lane);
    end loop;
    return found;
end $$;


CREATE FUNCTION ferryman.serialize_keys(lane integer, cursor bigint, watched xid8[], floors bigint[], folded_to bigint, max_rows integer, max_bytes integer, max_body integer, reading text, OUT outcome text, OUT first bigint, OUT last bigint, OUT is_full boolean, OUT snapshot text) RETURNS record
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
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


CREATE FUNCTION ferryman.signal_replies(correlation_ids text[], payloads text[]) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
    insert into ferryman.signal (subject, payload, earliest)
    select md5('reply ' || id), payload::json, (ferryman.arrival())[1]
    from unnest(correlation_ids, payloads) as reply (id, payload)
    where exists (select from ferryman.awaited where event = '')
$$;


CREATE FUNCTION ferryman.skip_array_statistics(batches regclass) RETURNS void
    LANGUAGE plpgsql
    AS $$
begin
    execute format('alter table %s ', batches) || (
        select string_agg(format('alter %I set statistics 0', attname), ', ')
        from pg_attribute where attrelid = 'ferryman.batch'::regclass and attlen = -1);
end $$;


CREATE FUNCTION ferryman.start_event(event_name text, event_params json) RETURNS bigint[]
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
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


CREATE FUNCTION ferryman.subject_of(event text, fields text[], params json) RETURNS text
    LANGUAGE plpgsql STABLE
    AS $$
begin
    return md5(row(event, fields, array(select ferryman.event_param(params, field) from unnest(fields) field))::text);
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


CREATE FUNCTION ferryman.take_keys(lane integer, cursor bigint, watched xid8[], floors bigint[], folded_to bigint, max_rows integer, OUT outcome text, OUT first bigint, OUT last bigint, OUT is_full boolean, OUT snapshot text, OUT ids bigint[], OUT hashes integer[], OUT times timestamp with time zone[], OUT keys text[], OUT origins text[]) RETURNS record
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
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
    server_started_at timestamp with time zone DEFAULT pg_postmaster_start_time(),
    broker_outage boolean DEFAULT false NOT NULL,
    reserved_for text,
    CONSTRAINT lane_check CHECK ((endpoint = (id / 64))),
    CONSTRAINT lane_stage_check CHECK ((stage = ANY (ARRAY['serialize'::text, 'publish'::text, 'deserialize'::text])))
)
WITH (fillfactor='30');


CREATE FUNCTION ferryman.take_lanes(stage text, fingerprints jsonb, token text, groups jsonb, reserve boolean, stalled_for interval, among integer[], served_by timestamp with time zone, suspects integer) RETURNS TABLE(lane ferryman.lane, name text, has_due boolean, has_parked boolean, horizon bigint, waiting integer[], waiting_names text[])
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
#variable_conflict use_variable
declare
    names text[];
    served timestamptz[];
    last_served timestamptz;
    looked_at integer := 0;
    passed_over integer[] := '{}';
    passed_over_names text[] := '{}';
    taken_group text;
    load bigint;
    room bigint := 4000;
begin
    if among is null and stalled_for is null then
        select array_agg(s.id), array_agg(s.name), array_agg(s.served_at) into among, names, served from (
            select s.id, s.name, s.served_at from ferryman.lane_state s
            where s.row_id = any (ferryman.lane_rows(stage)) and case when coalesce(s.reserved_for, token) = token and s.has_work then
                s.free and s.open and ferryman.fingerprints_agree(s.fingerprint, fingerprints ->> s.name) end
            order by s.served_at) s;
    elsif among is null then
        select array_agg(s.id), array_agg(s.name), array_agg(s.served_at) into among, names, served from (
            select s.id, s.name, s.served_at from ferryman.lane_state s
            where s.stage = stage and s.latest and case when s.unfolded_since <= now() - stalled_for then
                s.free and ferryman.fingerprints_agree(s.fingerprint, fingerprints ->> s.name) end
            order by s.served_at) s;
    elsif served_by is not null then
        among := array(
            select a.id from unnest(among) a (id) where exists (
                select from ferryman.lane l where l.ctid = ferryman.lane_row(stage, a.id) and l.served_at <= served_by offset 0));
    end if;
    for n in 1 .. coalesce(cardinality(among), 0) loop
        exit when taken_group is not null and n > 64;
        looked_at := n;
        if names is not null then
            name := names[n];
        else
            select s.name, s.served_at into name, last_served from ferryman.lane_state s
            where s.row_id = ferryman.lane_row(stage, among[n])
                and s.free and ferryman.fingerprints_agree(s.fingerprint, fingerprints ->> s.name) and case
                    when stalled_for is null then s.open and s.has_work
                    else s.latest and s.unfolded_since <= now() - stalled_for end;
            continue when not found;
        end if;
        load := case when groups ->> name = coalesce(taken_group, groups ->> name) then case stage
            when 'serialize' then ferryman.light_load_serialize(among[n])
            when 'publish' then ferryman.light_load_publish(among[n]) end end;
        if taken_group is not null and (load <= room) is not true then
            passed_over := passed_over || among[n];
            passed_over_names := passed_over_names || name;
            exit when groups ->> name = taken_group;
            continue;
        end if;
        -- A cursor from before a restart or a restore may watch transaction ids that now mean something else.
        update ferryman.lane l set
            cursor = case when l.server_started_at = pg_postmaster_start_time() then l.cursor else 0 end,
            watched = case when l.server_started_at = pg_postmaster_start_time() then l.watched else '{}' end,
            floors = case when l.server_started_at = pg_postmaster_start_time() then l.floors else '{}' end,
            server_started_at = pg_postmaster_start_time(),
            holder = token,
            reserved_for = case when reserve and load is not null then token end,
            served_at = clock_timestamp(),
            unreleased = l.unreleased + 1,
            crashes = l.crashes + (l.holder is not null)::integer,
            suspects = case when l.holder is not null and l.crashes > 0 then suspects else l.suspects end,
            -- In nanoseconds, so that it still rises after a restore from a backup.
            sequence = greatest(l.sequence + 100000, (extract(epoch from clock_timestamp()) * 1e9)::bigint)
        -- Unless another worker has been first, or its holder froze while freeing it.
        where l.ctid = (
            select free.ctid from ferryman.lane free
            where free.ctid = ferryman.lane_row(stage, among[n]) and free.served_at = coalesce(served[n], last_served)
            for update skip locked)
        returning l.* into lane;
        continue when not found;
        if horizon is null then
            -- A lease need not outlive a crash of the server, so it does not wait for the disk.
            perform set_config('synchronous_commit', 'off', true);
            select case when is_called then last_value else 0 end into horizon from ferryman.message_number;
        end if;
        if load is null then
            select exists (select from ferryman.parked p where p.lane = among[n] and p.stage = stage and p.due_at <= now()),
                exists (select from ferryman.parked p where p.lane = among[n] and p.stage = stage and p.position is not null)
            into has_due, has_parked;
            return next;
            exit;
        end if;
        has_due := false;
        has_parked := false;
        return next;
        taken_group := groups ->> name;
        room := room - load;
    end loop;
    if horizon is not null then
        lane := null;
        waiting := passed_over || among[looked_at + 1:];
        waiting_names := case when names is not null then passed_over_names || names[looked_at + 1:] end;
        return next;
    end if;
end $$;


CREATE FUNCTION ferryman.tick(stages text[], standing interval) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
declare
    has_old_cursors boolean;
    is_large_and_quiet boolean;
    with_other_work integer[];
begin
    perform set_config('synchronous_commit', 'off', true);
    perform ferryman.reap();
    select bool_or(server_started_at is distinct from (select pg_postmaster_start_time())),
        count(*) > 256 and max(served_at) < now() - standing,
        array_agg(id) filter (where cardinality(watched) > 0 or doubt_due_at is not null)
    into has_old_cursors, is_large_and_quiet, with_other_work
    from ferryman.lane where stage = any (stages);
    if has_old_cursors or exists (
        select from ferryman.stage where name = any (stages) and server_started_at <> pg_postmaster_start_time()
    ) then
        -- A restored or promoted database has other transaction ids, so the cursors start over.
        -- A lane's holder will save its old cursor over this, so a held lane stays marked until it is next taken or free.
        update ferryman.lane set cursor = 0, watched = '{}', floors = '{}',
            server_started_at = case when holder is null then pg_postmaster_start_time() end
        where (stage, id) in (
            select stage, id from ferryman.lane
            where stage = any (stages) and (server_started_at is distinct from pg_postmaster_start_time() or stage in (
                select name from ferryman.stage where server_started_at <> pg_postmaster_start_time()))
            for update skip locked);
    end if;
    insert into ferryman.stage (name, dispatched_at) select unnest(stages), now()
    on conflict (name) do update set dispatched_at = now(), server_started_at = pg_postmaster_start_time();
    -- Seeing that whole queues are empty is cheaper than asking thousands of lanes. It passes over dead rows, which a
    -- lane's cursor skips, so it is only done once no lane has been served for a while.
    if is_large_and_quiet then
        if not ('serialize' = any (stages) and exists (select from ferryman.to_serialize)
            or 'publish' = any (stages) and exists (select from ferryman.to_publish)
            or 'deserialize' = any (stages) and exists (select from ferryman.to_deserialize)
            or exists (select from ferryman.queued_batch where stage = any (stages))
            or exists (select from ferryman.parked where stage = any (stages) and due_at <= now()))
        then
            return exists (
                select from ferryman.lane_state where stage = any (stages) and id = any (with_other_work) and has_work);
        end if;
    end if;
    return exists (
        select from ferryman.lane_state
        where stage = any (stages) and (has_work or latest and unfolded_since <= now() - standing));
end $$;


CREATE FUNCTION ferryman.try_to_terminate(pid integer) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
begin
    perform pg_terminate_backend(pid);
    return true;
exception when insufficient_privilege then
    return false;
end $$;


CREATE FUNCTION ferryman.try_to_terminate_as_login(pid integer) RETURNS boolean
    LANGUAGE plpgsql
    SET role TO 'none'
    AS $$
begin
    perform pg_terminate_backend(pid);
    return true;
exception when insufficient_privilege then
    return false;
end $$;


CREATE FUNCTION ferryman.unpack_deserialize(lane integer, batch_positions bigint[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
#variable_conflict use_variable
begin
    with b as (
        delete from ferryman.queued_batch q
        where q.lane = lane and q.stage = 'deserialize' and q.first_position = any (batch_positions) returning q.*)
    insert into ferryman.to_deserialize ("id", "position", "lane", "key_hash", "registered_at", "key", "origin", "via", "data", "ready_at", "body", "content_type", "state", "topic", "raw_key", "headers", "type", "message_id", "reply_to", "correlation_id", "sequence", "partition", "offset", "timestamp", "requeued", "forced", "attempts", "last_tried_at", "error", "log", "journal") select unnest(b."id") as "id", unnest(b."position") as "position", b.lane, unnest(b."key_hash") as "key_hash", unnest(b."registered_at") as "registered_at", unnest(b."key") as "key", unnest(b."origin") as "origin", unnest(b."via") as "via", unnest(b."data") as "data", unnest(b."ready_at") as "ready_at", (select coalesce(b.body_prefix || '', '')) || unnest(b."body") as "body", unnest(b."content_type") as "content_type", unnest(b."state") as "state", unnest(b."topic") as "topic", unnest(b."raw_key") as "raw_key", unnest(b."headers") as "headers", unnest(b."type") as "type", unnest(b."message_id") as "message_id", unnest(b."reply_to") as "reply_to", unnest(b."correlation_id") as "correlation_id", unnest(b."sequence") as "sequence", unnest(b."partition") as "partition", unnest(b."offset") as "offset", unnest(b."timestamp") as "timestamp", unnest(b."requeued") as "requeued", unnest(b."forced") as "forced", unnest(b."attempts") as "attempts", unnest(b."last_tried_at") as "last_tried_at", unnest(b."error") as "error", unnest(b."log") as "log", unnest(b."journal") as "journal" from b;
end $$;


CREATE FUNCTION ferryman.unpack_incoming(ids bigint[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
#variable_conflict use_variable
declare
    b ferryman.incoming_batch;
    rest ferryman.batch;
begin
    for b in
        select * from ferryman.incoming_batch h where h.last_id = any (array(
            select distinct found.last_id from unnest(ids) wanted, lateral (
                select h.last_id from ferryman.incoming_batch h
                where int8range(h.first_id, h.last_id, '[]') @> wanted offset 0) found))
        and exists (select from unnest(h.id) member where member in (select unnest(ids)))
        order by h.last_id for update
    loop
        with members as materialized (select unnest(b."id") as "id", unnest(b."position") as "position", b.lane, unnest(b."key_hash") as "key_hash", unnest(b."registered_at") as "registered_at", unnest(b."key") as "key", unnest(b."origin") as "origin", unnest(b."via") as "via", unnest(b."data") as "data", unnest(b."ready_at") as "ready_at", (select coalesce(b.body_prefix || '', '')) || unnest(b."body") as "body", unnest(b."content_type") as "content_type", unnest(b."state") as "state", unnest(b."topic") as "topic", unnest(b."raw_key") as "raw_key", unnest(b."headers") as "headers", unnest(b."type") as "type", unnest(b."message_id") as "message_id", unnest(b."reply_to") as "reply_to", unnest(b."correlation_id") as "correlation_id", unnest(b."sequence") as "sequence", unnest(b."partition") as "partition", unnest(b."offset") as "offset", unnest(b."timestamp") as "timestamp", unnest(b."requeued") as "requeued", unnest(b."forced") as "forced", unnest(b."attempts") as "attempts", unnest(b."last_tried_at") as "last_tried_at", unnest(b."error") as "error", unnest(b."log") as "log", unnest(b."journal") as "journal"),
        unpacked as (
            insert into ferryman.incoming_history ("id", "position", "lane", "key_hash", "registered_at", "key", "origin", "via", "data", "ready_at", "body", "content_type", "state", "topic", "raw_key", "headers", "type", "message_id", "reply_to", "correlation_id", "sequence", "partition", "offset", "timestamp", "requeued", "forced", "attempts", "last_tried_at", "error", "log", "journal", status, finished_at)
            select m.*, b.status, b.finished_at from members m where m.id in (select unnest(ids))
        )
        select min(m.lane), count(*)::integer, min(m.id), max(m.id), min(m.position), max(m.position), array_agg(m."id"), array_agg(m."position"), array_agg(m."key_hash"), array_agg(m."registered_at"), ferryman.null_if_unused(array_agg(m."key")), ferryman.null_if_unused(array_agg(m."origin")), ferryman.null_if_unused(array_agg(m."via")), ferryman.null_if_unused(array_agg(m."data")), ferryman.null_if_unused(array_agg(m."ready_at")), ferryman.null_if_unused(array_agg(m."body")), ferryman.null_if_unused(array_agg(m."content_type")), ferryman.null_if_unused(array_agg(m."state")), ferryman.null_if_unused(array_agg(m."topic")), ferryman.null_if_unused(array_agg(m."raw_key")), ferryman.null_if_unused(array_agg(m."headers")), ferryman.null_if_unused(array_agg(m."type")), ferryman.null_if_unused(array_agg(m."message_id")), ferryman.null_if_unused(array_agg(m."reply_to")), ferryman.null_if_unused(array_agg(m."correlation_id")), ferryman.null_if_unused(array_agg(m."sequence")), ferryman.null_if_unused(array_agg(m."partition")), ferryman.null_if_unused(array_agg(m."offset")), ferryman.null_if_unused(array_agg(m."timestamp")), ferryman.null_if_unused(array_agg(m."requeued")), ferryman.null_if_unused(array_agg(m."forced")), ferryman.null_if_unused(array_agg(m."attempts")), ferryman.null_if_unused(array_agg(m."last_tried_at")), ferryman.null_if_unused(array_agg(m."error")), ferryman.null_if_unused(array_agg(m."log")), ferryman.null_if_unused(array_agg(m."journal")), null::bytea into rest from members m where m.id not in (select unnest(ids));
        if rest.messages = 0 then
            delete from ferryman.incoming_batch h
            where (h.last_id, h.status, h.finished_at) = (b.last_id, b.status, b.finished_at);
        else
            -- The bounds stay, so that a second caller who waits for this row still finds it.
            rest.first_id := b.first_id;
            rest.last_id := b.last_id;
            update ferryman.incoming_batch h set ("lane", "messages", "first_id", "last_id", "first_position", "last_position", "id", "position", "key_hash", "registered_at", "key", "origin", "via", "data", "ready_at", "body", "content_type", "state", "topic", "raw_key", "headers", "type", "message_id", "reply_to", "correlation_id", "sequence", "partition", "offset", "timestamp", "requeued", "forced", "attempts", "last_tried_at", "error", "log", "journal", "body_prefix") = (select (rest).*)
            where (h.last_id, h.status, h.finished_at) = (b.last_id, b.status, b.finished_at);
        end if;
    end loop;
end $$;


CREATE FUNCTION ferryman.unpack_outgoing(ids bigint[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
#variable_conflict use_variable
declare
    b ferryman.outgoing_batch;
    rest ferryman.batch;
begin
    for b in
        select * from ferryman.outgoing_batch h where h.last_id = any (array(
            select distinct found.last_id from unnest(ids) wanted, lateral (
                select h.last_id from ferryman.outgoing_batch h
                where int8range(h.first_id, h.last_id, '[]') @> wanted offset 0) found))
        and exists (select from unnest(h.id) member where member in (select unnest(ids)))
        order by h.last_id for update
    loop
        with members as materialized (select unnest(b."id") as "id", unnest(b."position") as "position", b.lane, unnest(b."key_hash") as "key_hash", unnest(b."registered_at") as "registered_at", unnest(b."key") as "key", unnest(b."origin") as "origin", unnest(b."via") as "via", unnest(b."data") as "data", unnest(b."ready_at") as "ready_at", (select coalesce(b.body_prefix || '', '')) || unnest(b."body") as "body", unnest(b."content_type") as "content_type", unnest(b."state") as "state", unnest(b."topic") as "topic", unnest(b."raw_key") as "raw_key", unnest(b."headers") as "headers", unnest(b."type") as "type", unnest(b."message_id") as "message_id", unnest(b."reply_to") as "reply_to", unnest(b."correlation_id") as "correlation_id", unnest(b."sequence") as "sequence", unnest(b."partition") as "partition", unnest(b."offset") as "offset", unnest(b."timestamp") as "timestamp", unnest(b."requeued") as "requeued", unnest(b."forced") as "forced", unnest(b."attempts") as "attempts", unnest(b."last_tried_at") as "last_tried_at", unnest(b."error") as "error", unnest(b."log") as "log", unnest(b."journal") as "journal"),
        unpacked as (
            insert into ferryman.outgoing_history ("id", "position", "lane", "key_hash", "registered_at", "key", "origin", "via", "data", "ready_at", "body", "content_type", "state", "topic", "raw_key", "headers", "type", "message_id", "reply_to", "correlation_id", "sequence", "partition", "offset", "timestamp", "requeued", "forced", "attempts", "last_tried_at", "error", "log", "journal", status, finished_at)
            select m.*, b.status, b.finished_at from members m where m.id in (select unnest(ids))
        )
        select min(m.lane), count(*)::integer, min(m.id), max(m.id), min(m.position), max(m.position), array_agg(m."id"), array_agg(m."position"), array_agg(m."key_hash"), array_agg(m."registered_at"), ferryman.null_if_unused(array_agg(m."key")), ferryman.null_if_unused(array_agg(m."origin")), ferryman.null_if_unused(array_agg(m."via")), ferryman.null_if_unused(array_agg(m."data")), ferryman.null_if_unused(array_agg(m."ready_at")), ferryman.null_if_unused(array_agg(m."body")), ferryman.null_if_unused(array_agg(m."content_type")), ferryman.null_if_unused(array_agg(m."state")), ferryman.null_if_unused(array_agg(m."topic")), ferryman.null_if_unused(array_agg(m."raw_key")), ferryman.null_if_unused(array_agg(m."headers")), ferryman.null_if_unused(array_agg(m."type")), ferryman.null_if_unused(array_agg(m."message_id")), ferryman.null_if_unused(array_agg(m."reply_to")), ferryman.null_if_unused(array_agg(m."correlation_id")), ferryman.null_if_unused(array_agg(m."sequence")), ferryman.null_if_unused(array_agg(m."partition")), ferryman.null_if_unused(array_agg(m."offset")), ferryman.null_if_unused(array_agg(m."timestamp")), ferryman.null_if_unused(array_agg(m."requeued")), ferryman.null_if_unused(array_agg(m."forced")), ferryman.null_if_unused(array_agg(m."attempts")), ferryman.null_if_unused(array_agg(m."last_tried_at")), ferryman.null_if_unused(array_agg(m."error")), ferryman.null_if_unused(array_agg(m."log")), ferryman.null_if_unused(array_agg(m."journal")), null::bytea into rest from members m where m.id not in (select unnest(ids));
        if rest.messages = 0 then
            delete from ferryman.outgoing_batch h
            where (h.last_id, h.status, h.finished_at) = (b.last_id, b.status, b.finished_at);
        else
            -- The bounds stay, so that a second caller who waits for this row still finds it.
            rest.first_id := b.first_id;
            rest.last_id := b.last_id;
            update ferryman.outgoing_batch h set ("lane", "messages", "first_id", "last_id", "first_position", "last_position", "id", "position", "key_hash", "registered_at", "key", "origin", "via", "data", "ready_at", "body", "content_type", "state", "topic", "raw_key", "headers", "type", "message_id", "reply_to", "correlation_id", "sequence", "partition", "offset", "timestamp", "requeued", "forced", "attempts", "last_tried_at", "error", "log", "journal", "body_prefix") = (select (rest).*)
            where (h.last_id, h.status, h.finished_at) = (b.last_id, b.status, b.finished_at);
        end if;
    end loop;
end $$;


CREATE FUNCTION ferryman.unpack_publish(lane integer, batch_positions bigint[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
#variable_conflict use_variable
begin
    with b as (
        delete from ferryman.queued_batch q
        where q.lane = lane and q.stage = 'publish' and q.first_position = any (batch_positions) returning q.*)
    insert into ferryman.to_publish ("id", "position", "lane", "key_hash", "registered_at", "key", "origin", "via", "data", "ready_at", "body", "content_type", "state", "topic", "raw_key", "headers", "type", "message_id", "reply_to", "correlation_id", "sequence", "partition", "offset", "timestamp", "requeued", "forced", "attempts", "last_tried_at", "error", "log", "journal") select unnest(b."id") as "id", unnest(b."position") as "position", b.lane, unnest(b."key_hash") as "key_hash", unnest(b."registered_at") as "registered_at", unnest(b."key") as "key", unnest(b."origin") as "origin", unnest(b."via") as "via", unnest(b."data") as "data", unnest(b."ready_at") as "ready_at", (select coalesce(b.body_prefix || '', '')) || unnest(b."body") as "body", unnest(b."content_type") as "content_type", unnest(b."state") as "state", unnest(b."topic") as "topic", unnest(b."raw_key") as "raw_key", unnest(b."headers") as "headers", unnest(b."type") as "type", unnest(b."message_id") as "message_id", unnest(b."reply_to") as "reply_to", unnest(b."correlation_id") as "correlation_id", unnest(b."sequence") as "sequence", unnest(b."partition") as "partition", unnest(b."offset") as "offset", unnest(b."timestamp") as "timestamp", unnest(b."requeued") as "requeued", unnest(b."forced") as "forced", unnest(b."attempts") as "attempts", unnest(b."last_tried_at") as "last_tried_at", unnest(b."error") as "error", unnest(b."log") as "log", unnest(b."journal") as "journal" from b;
end $$;


CREATE FUNCTION ferryman.unpack_serialize(lane integer, batch_positions bigint[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
#variable_conflict use_variable
begin
    with b as (
        delete from ferryman.queued_batch q
        where q.lane = lane and q.stage = 'serialize' and q.first_position = any (batch_positions) returning q.*)
    insert into ferryman.to_serialize ("id", "position", "lane", "key_hash", "registered_at", "key", "origin", "via", "data", "ready_at", "body", "content_type", "state", "topic", "raw_key", "headers", "type", "message_id", "reply_to", "correlation_id", "sequence", "partition", "offset", "timestamp", "requeued", "forced", "attempts", "last_tried_at", "error", "log", "journal") select unnest(b."id") as "id", unnest(b."position") as "position", b.lane, unnest(b."key_hash") as "key_hash", unnest(b."registered_at") as "registered_at", unnest(b."key") as "key", unnest(b."origin") as "origin", unnest(b."via") as "via", unnest(b."data") as "data", unnest(b."ready_at") as "ready_at", (select coalesce(b.body_prefix || '', '')) || unnest(b."body") as "body", unnest(b."content_type") as "content_type", unnest(b."state") as "state", unnest(b."topic") as "topic", unnest(b."raw_key") as "raw_key", unnest(b."headers") as "headers", unnest(b."type") as "type", unnest(b."message_id") as "message_id", unnest(b."reply_to") as "reply_to", unnest(b."correlation_id") as "correlation_id", unnest(b."sequence") as "sequence", unnest(b."partition") as "partition", unnest(b."offset") as "offset", unnest(b."timestamp") as "timestamp", unnest(b."requeued") as "requeued", unnest(b."forced") as "forced", unnest(b."attempts") as "attempts", unnest(b."last_tried_at") as "last_tried_at", unnest(b."error") as "error", unnest(b."log") as "log", unnest(b."journal") as "journal" from b;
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


CREATE FUNCTION ferryman.wire_id(id bigint, ready_at timestamp with time zone) RETURNS text
    LANGUAGE sql STABLE
    AS $$
    select id::text || '-' || (date_part('epoch', ready_at) * 1e6::float8)::bigint::text
$$;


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


CREATE TABLE ferryman.backfill_due (
    endpoint integer NOT NULL,
    cause text NOT NULL,
    removes boolean NOT NULL,
    job bigint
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


CREATE TABLE ferryman.deployment (
    name text NOT NULL,
    only_row boolean DEFAULT true NOT NULL,
    CONSTRAINT deployment_only_row_check CHECK (only_row)
);


CREATE TABLE ferryman.doubt (
    lane integer NOT NULL,
    "position" bigint NOT NULL,
    key text NOT NULL,
    topic text,
    raw_key bytea,
    delay interval NOT NULL,
    due_at timestamp with time zone NOT NULL,
    not_before bigint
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
    fingerprint text,
    migrated_at timestamp with time zone DEFAULT now() NOT NULL,
    former_names text[] DEFAULT '{}'::text[] NOT NULL,
    default_names jsonb DEFAULT '{}'::jsonb NOT NULL,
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


CREATE TABLE ferryman.gap (
    id bigint NOT NULL,
    endpoint integer NOT NULL,
    topic text NOT NULL,
    partition integer NOT NULL,
    first_offset bigint NOT NULL,
    last_offset bigint NOT NULL,
    found_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT gap_check CHECK ((first_offset <= last_offset))
);


ALTER TABLE ferryman.gap ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME ferryman.gap_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


CREATE TABLE ferryman.incoming_batch (
    lane integer,
    messages integer,
    first_id bigint,
    last_id bigint NOT NULL,
    first_position bigint,
    last_position bigint,
    id bigint[],
    "position" bigint[],
    key_hash integer[],
    registered_at timestamp with time zone[],
    key text[],
    origin text[],
    via text[],
    data text[],
    ready_at timestamp with time zone[],
    body bytea[],
    content_type text[],
    state boolean[],
    topic text[],
    raw_key bytea[],
    headers bytea[],
    type text[],
    message_id text[],
    reply_to text[],
    correlation_id text[],
    sequence bigint[],
    partition integer[],
    "offset" bigint[],
    "timestamp" timestamp with time zone[],
    requeued boolean[],
    forced boolean[],
    attempts integer[],
    last_tried_at timestamp with time zone[],
    error text[],
    log text[],
    journal jsonb[],
    body_prefix bytea,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
)
PARTITION BY LIST (status);
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN "position" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN "position" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN key_hash SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN key_hash SET STORAGE EXTERNAL;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN key_hash SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN registered_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN registered_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN key SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN key SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN origin SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN origin SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN via SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN via SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN data SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN ready_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN ready_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN body SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN body SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN content_type SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN content_type SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN state SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN state SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN topic SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN topic SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN raw_key SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN raw_key SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN headers SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN headers SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN type SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN type SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN message_id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN message_id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN reply_to SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN reply_to SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN correlation_id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN correlation_id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN sequence SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN sequence SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN partition SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN partition SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN "offset" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN "offset" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN "timestamp" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN "timestamp" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN requeued SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN requeued SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN forced SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN forced SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN attempts SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN attempts SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN last_tried_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN last_tried_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN error SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN error SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN log SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN log SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN journal SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN journal SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN body_prefix SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch ALTER COLUMN body_prefix SET COMPRESSION lz4;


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

ALTER TABLE ONLY ferryman.incoming_history REPLICA IDENTITY FULL;


CREATE VIEW ferryman.incoming_in_batch AS
 SELECT b.status,
    b.finished_at,
    b.lane,
    b.messages AS batch_messages,
    b.first_id AS batch_first_id,
    b.last_id AS batch_last_id,
    b.last_position AS batch_last_position,
    b.key_hash AS batch_key_hashes,
    m.id,
    m."position",
    m.key_hash,
    m.registered_at,
    m.key,
    m.origin,
    m.via,
    m.data,
    m.ready_at,
    m.body,
    m.content_type,
    m.state,
    m.topic,
    m.raw_key,
    m.headers,
    m.type,
    m.message_id,
    m.reply_to,
    m.correlation_id,
    m.sequence,
    m.partition,
    m."offset",
    m."timestamp",
    m.requeued,
    m.forced,
    m.attempts,
    m.last_tried_at,
    m.error,
    m.log,
    m.journal
   FROM ferryman.incoming_batch b,
    LATERAL ( SELECT searched.id,
            (( SELECT (b."position" || '{}'::bigint[])))[searched.n] AS "position",
            searched.key_hash,
            (( SELECT (b.registered_at || '{}'::timestamp with time zone[])))[searched.n] AS registered_at,
            searched.key,
            (( SELECT to_jsonb(b.origin) AS to_jsonb) ->> (searched.n - 1)) AS origin,
            (( SELECT to_jsonb(b.via) AS to_jsonb) ->> (searched.n - 1)) AS via,
            (( SELECT (b.data || '{}'::text[])))[searched.n] AS data,
            (( SELECT (b.ready_at || '{}'::timestamp with time zone[])))[searched.n] AS ready_at,
            (( SELECT COALESCE((b.body_prefix || '\x'::bytea), '\x'::bytea) AS "coalesce") || (( SELECT (b.body || '{}'::bytea[])))[searched.n]) AS body,
            (( SELECT to_jsonb(b.content_type) AS to_jsonb) ->> (searched.n - 1)) AS content_type,
            (( SELECT (b.state || '{}'::boolean[])))[searched.n] AS state,
            (( SELECT to_jsonb(b.topic) AS to_jsonb) ->> (searched.n - 1)) AS topic,
            (( SELECT (b.raw_key || '{}'::bytea[])))[searched.n] AS raw_key,
            (( SELECT (b.headers || '{}'::bytea[])))[searched.n] AS headers,
            (( SELECT to_jsonb(b.type) AS to_jsonb) ->> (searched.n - 1)) AS type,
            (( SELECT to_jsonb(b.message_id) AS to_jsonb) ->> (searched.n - 1)) AS message_id,
            (( SELECT (b.reply_to || '{}'::text[])))[searched.n] AS reply_to,
            (( SELECT (b.correlation_id || '{}'::text[])))[searched.n] AS correlation_id,
            (( SELECT (b.sequence || '{}'::bigint[])))[searched.n] AS sequence,
            (( SELECT (b.partition || '{}'::integer[])))[searched.n] AS partition,
            (( SELECT (b."offset" || '{}'::bigint[])))[searched.n] AS "offset",
            (( SELECT (b."timestamp" || '{}'::timestamp with time zone[])))[searched.n] AS "timestamp",
            (( SELECT (b.requeued || '{}'::boolean[])))[searched.n] AS requeued,
            (( SELECT (b.forced || '{}'::boolean[])))[searched.n] AS forced,
            (( SELECT (b.attempts || '{}'::integer[])))[searched.n] AS attempts,
            (( SELECT (b.last_tried_at || '{}'::timestamp with time zone[])))[searched.n] AS last_tried_at,
            (( SELECT (b.error || '{}'::text[])))[searched.n] AS error,
            (( SELECT (b.log || '{}'::text[])))[searched.n] AS log,
            (( SELECT (b.journal || '{}'::jsonb[])))[searched.n] AS journal
           FROM ( SELECT generate_series(1, b.messages) AS n,
                    unnest(b.id) AS id,
                    unnest(b.key_hash) AS key_hash,
                    unnest(b.key) AS key) searched
          ORDER BY b.first_id) m;


CREATE VIEW ferryman.incoming_finished AS
 SELECT incoming_history.id,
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
    incoming_history.status,
    incoming_history.finished_at
   FROM ferryman.incoming_history
UNION ALL
 SELECT incoming_in_batch.id,
    incoming_in_batch."position",
    incoming_in_batch.lane,
    incoming_in_batch.key_hash,
    incoming_in_batch.registered_at,
    incoming_in_batch.key,
    incoming_in_batch.origin,
    incoming_in_batch.via,
    incoming_in_batch.data,
    incoming_in_batch.ready_at,
    incoming_in_batch.body,
    incoming_in_batch.content_type,
    incoming_in_batch.state,
    incoming_in_batch.topic,
    incoming_in_batch.raw_key,
    incoming_in_batch.headers,
    incoming_in_batch.type,
    incoming_in_batch.message_id,
    incoming_in_batch.reply_to,
    incoming_in_batch.correlation_id,
    incoming_in_batch.sequence,
    incoming_in_batch.partition,
    incoming_in_batch."offset",
    incoming_in_batch."timestamp",
    incoming_in_batch.requeued,
    incoming_in_batch.forced,
    incoming_in_batch.attempts,
    incoming_in_batch.last_tried_at,
    incoming_in_batch.error,
    incoming_in_batch.log,
    incoming_in_batch.journal,
    incoming_in_batch.status,
    incoming_in_batch.finished_at
   FROM ferryman.incoming_in_batch;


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
    CONSTRAINT parked_check1 CHECK (((status <> ALL (ARRAY['processing_failed'::text, 'send_failed'::text])) OR (error IS NOT NULL))),
    CONSTRAINT parked_check2 CHECK (((status <> 'processing_failed'::text) OR (due_at IS NULL))),
    CONSTRAINT parked_check3 CHECK (((status <> 'send_failed'::text) OR ((due_at IS NULL) = (attempts >= 3)))),
    CONSTRAINT parked_check4 CHECK (((status <> 'waiting'::text) OR ((due_at IS NOT NULL) AND (awaits IS NOT NULL))))
)
WITH (vacuum_truncate=off, autovacuum_vacuum_scale_factor='0.05', autovacuum_vacuum_threshold='10000', autovacuum_vacuum_cost_delay='0');
ALTER TABLE ONLY ferryman.parked ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.parked ALTER COLUMN body SET COMPRESSION lz4;


CREATE TABLE ferryman.queued_batch (
    stage text NOT NULL,
    lane integer NOT NULL,
    messages integer,
    first_id bigint,
    last_id bigint,
    first_position bigint NOT NULL,
    last_position bigint,
    id bigint[],
    "position" bigint[],
    key_hash integer[],
    registered_at timestamp with time zone[],
    key text[],
    origin text[],
    via text[],
    data text[],
    ready_at timestamp with time zone[],
    body bytea[],
    content_type text[],
    state boolean[],
    topic text[],
    raw_key bytea[],
    headers bytea[],
    type text[],
    message_id text[],
    reply_to text[],
    correlation_id text[],
    sequence bigint[],
    partition integer[],
    "offset" bigint[],
    "timestamp" timestamp with time zone[],
    requeued boolean[],
    forced boolean[],
    attempts integer[],
    last_tried_at timestamp with time zone[],
    error text[],
    log text[],
    journal jsonb[],
    body_prefix bytea
)
WITH (vacuum_truncate=off, autovacuum_vacuum_cost_delay='0', autovacuum_vacuum_scale_factor='0.05', autovacuum_vacuum_threshold='200', toast.vacuum_truncate=off, toast.autovacuum_vacuum_threshold='2000');
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN "position" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN "position" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN key_hash SET STATISTICS 0;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN key_hash SET STORAGE EXTERNAL;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN key_hash SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN registered_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN registered_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN key SET STATISTICS 0;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN key SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN origin SET STATISTICS 0;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN origin SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN via SET STATISTICS 0;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN via SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN data SET STATISTICS 0;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN ready_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN ready_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN body SET STATISTICS 0;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN body SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN content_type SET STATISTICS 0;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN content_type SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN state SET STATISTICS 0;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN state SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN topic SET STATISTICS 0;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN topic SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN raw_key SET STATISTICS 0;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN raw_key SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN headers SET STATISTICS 0;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN headers SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN type SET STATISTICS 0;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN type SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN message_id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN message_id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN reply_to SET STATISTICS 0;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN reply_to SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN correlation_id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN correlation_id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN sequence SET STATISTICS 0;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN sequence SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN partition SET STATISTICS 0;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN partition SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN "offset" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN "offset" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN "timestamp" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN "timestamp" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN requeued SET STATISTICS 0;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN requeued SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN forced SET STATISTICS 0;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN forced SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN attempts SET STATISTICS 0;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN attempts SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN last_tried_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN last_tried_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN error SET STATISTICS 0;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN error SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN log SET STATISTICS 0;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN log SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN journal SET STATISTICS 0;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN journal SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN body_prefix SET STATISTICS 0;
ALTER TABLE ONLY ferryman.queued_batch ALTER COLUMN body_prefix SET COMPRESSION lz4;


CREATE VIEW ferryman.queued_in_batch AS
 SELECT b.stage,
    b.first_position AS batch_position,
    b.lane,
    m.id,
    m."position",
    m.key_hash,
    m.registered_at,
    m.key,
    m.origin,
    m.via,
    m.data,
    m.ready_at,
    m.body,
    m.content_type,
    m.state,
    m.topic,
    m.raw_key,
    m.headers,
    m.type,
    m.message_id,
    m.reply_to,
    m.correlation_id,
    m.sequence,
    m.partition,
    m."offset",
    m."timestamp",
    m.requeued,
    m.forced,
    m.attempts,
    m.last_tried_at,
    m.error,
    m.log,
    m.journal
   FROM ferryman.queued_batch b,
    LATERAL ( SELECT searched.id,
            (( SELECT (b."position" || '{}'::bigint[])))[searched.n] AS "position",
            searched.key_hash,
            (( SELECT (b.registered_at || '{}'::timestamp with time zone[])))[searched.n] AS registered_at,
            searched.key,
            (( SELECT to_jsonb(b.origin) AS to_jsonb) ->> (searched.n - 1)) AS origin,
            (( SELECT to_jsonb(b.via) AS to_jsonb) ->> (searched.n - 1)) AS via,
            (( SELECT (b.data || '{}'::text[])))[searched.n] AS data,
            (( SELECT (b.ready_at || '{}'::timestamp with time zone[])))[searched.n] AS ready_at,
            (( SELECT COALESCE((b.body_prefix || '\x'::bytea), '\x'::bytea) AS "coalesce") || (( SELECT (b.body || '{}'::bytea[])))[searched.n]) AS body,
            (( SELECT to_jsonb(b.content_type) AS to_jsonb) ->> (searched.n - 1)) AS content_type,
            (( SELECT (b.state || '{}'::boolean[])))[searched.n] AS state,
            (( SELECT to_jsonb(b.topic) AS to_jsonb) ->> (searched.n - 1)) AS topic,
            (( SELECT (b.raw_key || '{}'::bytea[])))[searched.n] AS raw_key,
            (( SELECT (b.headers || '{}'::bytea[])))[searched.n] AS headers,
            (( SELECT to_jsonb(b.type) AS to_jsonb) ->> (searched.n - 1)) AS type,
            (( SELECT to_jsonb(b.message_id) AS to_jsonb) ->> (searched.n - 1)) AS message_id,
            (( SELECT (b.reply_to || '{}'::text[])))[searched.n] AS reply_to,
            (( SELECT (b.correlation_id || '{}'::text[])))[searched.n] AS correlation_id,
            (( SELECT (b.sequence || '{}'::bigint[])))[searched.n] AS sequence,
            (( SELECT (b.partition || '{}'::integer[])))[searched.n] AS partition,
            (( SELECT (b."offset" || '{}'::bigint[])))[searched.n] AS "offset",
            (( SELECT (b."timestamp" || '{}'::timestamp with time zone[])))[searched.n] AS "timestamp",
            (( SELECT (b.requeued || '{}'::boolean[])))[searched.n] AS requeued,
            (( SELECT (b.forced || '{}'::boolean[])))[searched.n] AS forced,
            (( SELECT (b.attempts || '{}'::integer[])))[searched.n] AS attempts,
            (( SELECT (b.last_tried_at || '{}'::timestamp with time zone[])))[searched.n] AS last_tried_at,
            (( SELECT (b.error || '{}'::text[])))[searched.n] AS error,
            (( SELECT (b.log || '{}'::text[])))[searched.n] AS log,
            (( SELECT (b.journal || '{}'::jsonb[])))[searched.n] AS journal
           FROM ( SELECT generate_series(1, b.messages) AS n,
                    unnest(b.id) AS id,
                    unnest(b.key_hash) AS key_hash,
                    unnest(b.key) AS key) searched
          ORDER BY b.first_id) m;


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

ALTER TABLE ONLY ferryman.to_deserialize REPLICA IDENTITY FULL;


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

ALTER TABLE ONLY ferryman.to_publish REPLICA IDENTITY FULL;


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

ALTER TABLE ONLY ferryman.to_serialize REPLICA IDENTITY FULL;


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
   FROM ferryman.to_deserialize
UNION ALL
 SELECT queued_in_batch.stage,
        CASE queued_in_batch.stage
            WHEN 'publish'::text THEN 'ready'::text
            ELSE 'new'::text
        END AS status,
    queued_in_batch.id,
    queued_in_batch."position",
    queued_in_batch.lane,
    queued_in_batch.key_hash,
    queued_in_batch.registered_at,
    queued_in_batch.key,
    queued_in_batch.origin,
    queued_in_batch.via,
    queued_in_batch.data,
    queued_in_batch.ready_at,
    queued_in_batch.body,
    queued_in_batch.content_type,
    queued_in_batch.state,
    queued_in_batch.topic,
    queued_in_batch.raw_key,
    queued_in_batch.headers,
    queued_in_batch.type,
    queued_in_batch.message_id,
    queued_in_batch.reply_to,
    queued_in_batch.correlation_id,
    queued_in_batch.sequence,
    queued_in_batch.partition,
    queued_in_batch."offset",
    queued_in_batch."timestamp",
    queued_in_batch.requeued,
    queued_in_batch.forced,
    queued_in_batch.attempts,
    queued_in_batch.last_tried_at,
    queued_in_batch.error,
    queued_in_batch.log,
    queued_in_batch.journal
   FROM ferryman.queued_in_batch;


CREATE VIEW ferryman.incoming AS
 SELECT m.id,
    ( SELECT e.name
           FROM ferryman.endpoint e
          WHERE (e.id = ferryman.endpoint_of(m.lane))) AS consumer,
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
            incoming_finished.status,
            incoming_finished.id,
            incoming_finished."position",
            incoming_finished.lane,
            incoming_finished.key_hash,
            incoming_finished.registered_at,
            incoming_finished.key,
            incoming_finished.origin,
            incoming_finished.via,
            incoming_finished.data,
            incoming_finished.ready_at,
            incoming_finished.body,
            incoming_finished.content_type,
            incoming_finished.state,
            incoming_finished.topic,
            incoming_finished.raw_key,
            incoming_finished.headers,
            incoming_finished.type,
            incoming_finished.message_id,
            incoming_finished.reply_to,
            incoming_finished.correlation_id,
            incoming_finished.sequence,
            incoming_finished.partition,
            incoming_finished."offset",
            incoming_finished."timestamp",
            incoming_finished.requeued,
            incoming_finished.forced,
            incoming_finished.attempts,
            incoming_finished.last_tried_at,
            incoming_finished.error,
            incoming_finished.log,
            incoming_finished.journal,
            NULL::timestamp with time zone,
            incoming_finished.finished_at,
            false
           FROM ferryman.incoming_finished) m;


CREATE TABLE ferryman.incoming_batch_duplicate (
    lane integer,
    messages integer,
    first_id bigint,
    last_id bigint NOT NULL,
    first_position bigint,
    last_position bigint,
    id bigint[],
    "position" bigint[],
    key_hash integer[],
    registered_at timestamp with time zone[],
    key text[],
    origin text[],
    via text[],
    data text[],
    ready_at timestamp with time zone[],
    body bytea[],
    content_type text[],
    state boolean[],
    topic text[],
    raw_key bytea[],
    headers bytea[],
    type text[],
    message_id text[],
    reply_to text[],
    correlation_id text[],
    sequence bigint[],
    partition integer[],
    "offset" bigint[],
    "timestamp" timestamp with time zone[],
    requeued boolean[],
    forced boolean[],
    attempts integer[],
    last_tried_at timestamp with time zone[],
    error text[],
    log text[],
    journal jsonb[],
    body_prefix bytea,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
)
PARTITION BY RANGE (finished_at);
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN "position" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN "position" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN key_hash SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN key_hash SET STORAGE EXTERNAL;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN key_hash SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN registered_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN registered_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN key SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN key SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN origin SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN origin SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN via SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN via SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN data SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN ready_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN ready_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN body SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN body SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN content_type SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN content_type SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN state SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN state SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN topic SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN topic SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN raw_key SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN raw_key SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN headers SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN headers SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN type SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN type SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN message_id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN message_id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN reply_to SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN reply_to SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN correlation_id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN correlation_id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN sequence SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN sequence SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN partition SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN partition SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN "offset" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN "offset" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN "timestamp" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN "timestamp" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN requeued SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN requeued SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN forced SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN forced SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN attempts SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN attempts SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN last_tried_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN last_tried_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN error SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN error SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN log SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN log SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN journal SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN journal SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN body_prefix SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate ALTER COLUMN body_prefix SET COMPRESSION lz4;


CREATE TABLE ferryman.incoming_batch_duplicate_default (
    lane integer,
    messages integer,
    first_id bigint,
    last_id bigint NOT NULL,
    first_position bigint,
    last_position bigint,
    id bigint[],
    "position" bigint[],
    key_hash integer[],
    registered_at timestamp with time zone[],
    key text[],
    origin text[],
    via text[],
    data text[],
    ready_at timestamp with time zone[],
    body bytea[],
    content_type text[],
    state boolean[],
    topic text[],
    raw_key bytea[],
    headers bytea[],
    type text[],
    message_id text[],
    reply_to text[],
    correlation_id text[],
    sequence bigint[],
    partition integer[],
    "offset" bigint[],
    "timestamp" timestamp with time zone[],
    requeued boolean[],
    forced boolean[],
    attempts integer[],
    last_tried_at timestamp with time zone[],
    error text[],
    log text[],
    journal jsonb[],
    body_prefix bytea,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
);
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN "position" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN "position" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN key_hash SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN key_hash SET STORAGE EXTERNAL;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN key_hash SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN registered_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN registered_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN key SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN key SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN origin SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN origin SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN via SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN via SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN data SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN ready_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN ready_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN body SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN body SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN content_type SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN content_type SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN state SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN state SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN topic SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN topic SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN raw_key SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN raw_key SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN headers SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN headers SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN type SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN type SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN message_id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN message_id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN reply_to SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN reply_to SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN correlation_id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN correlation_id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN sequence SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN sequence SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN partition SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN partition SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN "offset" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN "offset" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN "timestamp" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN "timestamp" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN requeued SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN requeued SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN forced SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN forced SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN attempts SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN attempts SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN last_tried_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN last_tried_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN error SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN error SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN log SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN log SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN journal SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN journal SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN body_prefix SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default ALTER COLUMN body_prefix SET COMPRESSION lz4;


CREATE TABLE ferryman.incoming_batch_processed (
    lane integer,
    messages integer,
    first_id bigint,
    last_id bigint NOT NULL,
    first_position bigint,
    last_position bigint,
    id bigint[],
    "position" bigint[],
    key_hash integer[],
    registered_at timestamp with time zone[],
    key text[],
    origin text[],
    via text[],
    data text[],
    ready_at timestamp with time zone[],
    body bytea[],
    content_type text[],
    state boolean[],
    topic text[],
    raw_key bytea[],
    headers bytea[],
    type text[],
    message_id text[],
    reply_to text[],
    correlation_id text[],
    sequence bigint[],
    partition integer[],
    "offset" bigint[],
    "timestamp" timestamp with time zone[],
    requeued boolean[],
    forced boolean[],
    attempts integer[],
    last_tried_at timestamp with time zone[],
    error text[],
    log text[],
    journal jsonb[],
    body_prefix bytea,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
)
PARTITION BY RANGE (finished_at);
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN "position" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN "position" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN key_hash SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN key_hash SET STORAGE EXTERNAL;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN key_hash SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN registered_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN registered_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN key SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN key SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN origin SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN origin SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN via SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN via SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN data SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN ready_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN ready_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN body SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN body SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN content_type SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN content_type SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN state SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN state SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN topic SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN topic SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN raw_key SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN raw_key SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN headers SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN headers SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN type SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN type SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN message_id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN message_id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN reply_to SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN reply_to SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN correlation_id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN correlation_id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN sequence SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN sequence SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN partition SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN partition SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN "offset" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN "offset" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN "timestamp" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN "timestamp" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN requeued SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN requeued SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN forced SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN forced SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN attempts SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN attempts SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN last_tried_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN last_tried_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN error SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN error SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN log SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN log SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN journal SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN journal SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN body_prefix SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed ALTER COLUMN body_prefix SET COMPRESSION lz4;


CREATE TABLE ferryman.incoming_batch_processed_20261231_000000 (
    lane integer,
    messages integer,
    first_id bigint,
    last_id bigint NOT NULL,
    first_position bigint,
    last_position bigint,
    id bigint[],
    "position" bigint[],
    key_hash integer[],
    registered_at timestamp with time zone[],
    key text[],
    origin text[],
    via text[],
    data text[],
    ready_at timestamp with time zone[],
    body bytea[],
    content_type text[],
    state boolean[],
    topic text[],
    raw_key bytea[],
    headers bytea[],
    type text[],
    message_id text[],
    reply_to text[],
    correlation_id text[],
    sequence bigint[],
    partition integer[],
    "offset" bigint[],
    "timestamp" timestamp with time zone[],
    requeued boolean[],
    forced boolean[],
    attempts integer[],
    last_tried_at timestamp with time zone[],
    error text[],
    log text[],
    journal jsonb[],
    body_prefix bytea,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
);
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN "position" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN "position" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN key_hash SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN key_hash SET STORAGE EXTERNAL;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN key_hash SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN registered_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN registered_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN key SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN key SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN origin SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN origin SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN via SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN via SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN data SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN ready_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN ready_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN body SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN body SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN content_type SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN content_type SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN state SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN state SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN topic SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN topic SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN raw_key SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN raw_key SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN headers SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN headers SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN type SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN type SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN message_id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN message_id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN reply_to SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN reply_to SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN correlation_id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN correlation_id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN sequence SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN sequence SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN partition SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN partition SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN "offset" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN "offset" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN "timestamp" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN "timestamp" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN requeued SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN requeued SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN forced SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN forced SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN attempts SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN attempts SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN last_tried_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN last_tried_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN error SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN error SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN log SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN log SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN journal SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN journal SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN body_prefix SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 ALTER COLUMN body_prefix SET COMPRESSION lz4;

ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000 REPLICA IDENTITY FULL;


CREATE TABLE ferryman.incoming_batch_processed_default (
    lane integer,
    messages integer,
    first_id bigint,
    last_id bigint NOT NULL,
    first_position bigint,
    last_position bigint,
    id bigint[],
    "position" bigint[],
    key_hash integer[],
    registered_at timestamp with time zone[],
    key text[],
    origin text[],
    via text[],
    data text[],
    ready_at timestamp with time zone[],
    body bytea[],
    content_type text[],
    state boolean[],
    topic text[],
    raw_key bytea[],
    headers bytea[],
    type text[],
    message_id text[],
    reply_to text[],
    correlation_id text[],
    sequence bigint[],
    partition integer[],
    "offset" bigint[],
    "timestamp" timestamp with time zone[],
    requeued boolean[],
    forced boolean[],
    attempts integer[],
    last_tried_at timestamp with time zone[],
    error text[],
    log text[],
    journal jsonb[],
    body_prefix bytea,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
);
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN "position" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN "position" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN key_hash SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN key_hash SET STORAGE EXTERNAL;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN key_hash SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN registered_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN registered_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN key SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN key SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN origin SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN origin SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN via SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN via SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN data SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN ready_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN ready_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN body SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN body SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN content_type SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN content_type SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN state SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN state SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN topic SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN topic SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN raw_key SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN raw_key SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN headers SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN headers SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN type SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN type SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN message_id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN message_id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN reply_to SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN reply_to SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN correlation_id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN correlation_id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN sequence SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN sequence SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN partition SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN partition SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN "offset" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN "offset" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN "timestamp" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN "timestamp" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN requeued SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN requeued SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN forced SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN forced SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN attempts SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN attempts SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN last_tried_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN last_tried_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN error SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN error SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN log SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN log SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN journal SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN journal SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN body_prefix SET STATISTICS 0;
ALTER TABLE ONLY ferryman.incoming_batch_processed_default ALTER COLUMN body_prefix SET COMPRESSION lz4;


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

ALTER TABLE ONLY ferryman.incoming_discarded REPLICA IDENTITY FULL;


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

ALTER TABLE ONLY ferryman.incoming_discarded_default REPLICA IDENTITY FULL;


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

ALTER TABLE ONLY ferryman.incoming_duplicate REPLICA IDENTITY FULL;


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

ALTER TABLE ONLY ferryman.incoming_duplicate_default REPLICA IDENTITY FULL;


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

ALTER TABLE ONLY ferryman.incoming_processed REPLICA IDENTITY FULL;


CREATE TABLE ferryman.incoming_processed_20261231_000000 (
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
ALTER TABLE ONLY ferryman.incoming_processed_20261231_000000 ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.incoming_processed_20261231_000000 ALTER COLUMN body SET COMPRESSION lz4;

ALTER TABLE ONLY ferryman.incoming_processed_20261231_000000 REPLICA IDENTITY FULL;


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

ALTER TABLE ONLY ferryman.incoming_processed_default REPLICA IDENTITY FULL;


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

ALTER TABLE ONLY ferryman.job_history REPLICA IDENTITY FULL;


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

ALTER TABLE ONLY ferryman.job_discarded REPLICA IDENTITY FULL;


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

ALTER TABLE ONLY ferryman.job_discarded_default REPLICA IDENTITY FULL;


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

ALTER TABLE ONLY ferryman.job_done REPLICA IDENTITY FULL;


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

ALTER TABLE ONLY ferryman.job_done_default REPLICA IDENTITY FULL;


CREATE TABLE ferryman.job_item (
    job bigint NOT NULL,
    step text NOT NULL,
    "position" integer NOT NULL,
    value bytea NOT NULL
)
WITH (vacuum_truncate=off);


CREATE TABLE ferryman.job_kept (
    job bigint NOT NULL,
    checkpoint json,
    arrived_at timestamp with time zone,
    holder text
);


CREATE TABLE ferryman.job_repeat (
    id bigint NOT NULL,
    job bigint NOT NULL,
    at timestamp with time zone DEFAULT clock_timestamp() NOT NULL
);


ALTER TABLE ferryman.job_repeat ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME ferryman.job_repeat_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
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


CREATE TABLE ferryman.known_column (
    endpoint integer NOT NULL,
    digest text NOT NULL,
    definition text NOT NULL,
    seen_at timestamp with time zone DEFAULT now() NOT NULL
);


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
    error text,
    prefetched integer DEFAULT 0 NOT NULL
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
          WHERE ((p.stage = l.stage) AND (p.target = ANY (ferryman.pause_targets(e.kind, e.name, e.broker))))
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
        END IS NOT NULL) OR (EXISTS ( SELECT
           FROM ferryman.queued_batch b
          WHERE ((b.lane = l.id) AND (b.stage = l.stage) AND (b.first_position > l.cursor))
         OFFSET 0)) OR ((l.watched <> '{}'::xid8[]) AND (EXISTS ( SELECT
           FROM unnest(l.watched) x(x)
          WHERE pg_visible_in_snapshot(x.x, pg_current_snapshot())))) OR (EXISTS ( SELECT
           FROM ferryman.parked p
          WHERE ((p.lane = l.id) AND (p.stage = l.stage) AND (p.due_at <= now()))
         OFFSET 0)) OR ((l.doubt_due_at <= now()) IS TRUE)) AS has_work,
        CASE
            WHEN (l.fold_after <= now()) THEN LEAST(
            CASE l.stage
                WHEN 'serialize'::text THEN ( SELECT COALESCE(to_serialize.ready_at, to_serialize.registered_at) AS "coalesce"
                   FROM ferryman.to_serialize
                  WHERE ((to_serialize.lane = l.id) AND (to_serialize."position" > GREATEST(l.cursor, l.folded_to)))
                  ORDER BY to_serialize."position"
                 LIMIT 1)
                WHEN 'publish'::text THEN ( SELECT to_publish.ready_at
                   FROM ferryman.to_publish
                  WHERE ((to_publish.lane = l.id) AND (to_publish."position" > GREATEST(l.cursor, l.folded_to)))
                  ORDER BY to_publish."position"
                 LIMIT 1)
                ELSE ( SELECT COALESCE(to_deserialize.ready_at, to_deserialize.registered_at) AS "coalesce"
                   FROM ferryman.to_deserialize
                  WHERE ((to_deserialize.lane = l.id) AND (to_deserialize."position" > GREATEST(l.cursor, l.folded_to)))
                  ORDER BY to_deserialize."position"
                 LIMIT 1)
            END, ( SELECT COALESCE(b.ready_at[1], b.registered_at[1]) AS "coalesce"
               FROM ferryman.queued_batch b
              WHERE ((b.lane = l.id) AND (b.stage = l.stage) AND (b.first_position > GREATEST(l.cursor, l.folded_to)))
              ORDER BY b.first_position
             LIMIT 1))
            ELSE NULL::timestamp with time zone
        END AS unfolded_since,
        CASE
            WHEN (NOT e.retired) THEN e.fingerprint
            ELSE NULL::text
        END AS fingerprint,
        CASE
            WHEN ((l.served_at >= (now() - '00:00:00.1'::interval)) AND (l.served_at <= clock_timestamp())) THEN l.reserved_for
            ELSE NULL::text
        END AS reserved_for,
    l.ctid AS row_id
   FROM (ferryman.lane l
     JOIN ferryman.endpoint e ON ((e.id = l.endpoint)));


CREATE TABLE ferryman.loaded (
    endpoint integer NOT NULL,
    topic text NOT NULL,
    partition integer NOT NULL,
    next_offset bigint NOT NULL,
    rewind_to bigint,
    replay_until bigint DEFAULT 0 NOT NULL,
    topic_id text,
    first_offset bigint DEFAULT 0 NOT NULL,
    recheck_until bigint DEFAULT 0 NOT NULL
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


CREATE TABLE ferryman.mirror_layout (
    table_name text NOT NULL,
    topic text NOT NULL,
    layout jsonb NOT NULL
);


CREATE TABLE ferryman.outgoing_batch (
    lane integer,
    messages integer,
    first_id bigint,
    last_id bigint NOT NULL,
    first_position bigint,
    last_position bigint,
    id bigint[],
    "position" bigint[],
    key_hash integer[],
    registered_at timestamp with time zone[],
    key text[],
    origin text[],
    via text[],
    data text[],
    ready_at timestamp with time zone[],
    body bytea[],
    content_type text[],
    state boolean[],
    topic text[],
    raw_key bytea[],
    headers bytea[],
    type text[],
    message_id text[],
    reply_to text[],
    correlation_id text[],
    sequence bigint[],
    partition integer[],
    "offset" bigint[],
    "timestamp" timestamp with time zone[],
    requeued boolean[],
    forced boolean[],
    attempts integer[],
    last_tried_at timestamp with time zone[],
    error text[],
    log text[],
    journal jsonb[],
    body_prefix bytea,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
)
PARTITION BY LIST (status);
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN "position" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN "position" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN key_hash SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN key_hash SET STORAGE EXTERNAL;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN key_hash SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN registered_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN registered_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN key SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN key SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN origin SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN origin SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN via SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN via SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN data SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN ready_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN ready_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN body SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN body SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN content_type SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN content_type SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN state SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN state SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN topic SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN topic SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN raw_key SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN raw_key SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN headers SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN headers SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN type SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN type SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN message_id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN message_id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN reply_to SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN reply_to SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN correlation_id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN correlation_id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN sequence SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN sequence SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN partition SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN partition SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN "offset" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN "offset" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN "timestamp" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN "timestamp" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN requeued SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN requeued SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN forced SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN forced SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN attempts SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN attempts SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN last_tried_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN last_tried_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN error SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN error SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN log SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN log SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN journal SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN journal SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN body_prefix SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch ALTER COLUMN body_prefix SET COMPRESSION lz4;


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

ALTER TABLE ONLY ferryman.outgoing_history REPLICA IDENTITY FULL;


CREATE VIEW ferryman.outgoing_in_batch AS
 SELECT b.status,
    b.finished_at,
    b.lane,
    b.messages AS batch_messages,
    b.first_id AS batch_first_id,
    b.last_id AS batch_last_id,
    b.last_position AS batch_last_position,
    b.key_hash AS batch_key_hashes,
    m.id,
    m."position",
    m.key_hash,
    m.registered_at,
    m.key,
    m.origin,
    m.via,
    m.data,
    m.ready_at,
    m.body,
    m.content_type,
    m.state,
    m.topic,
    m.raw_key,
    m.headers,
    m.type,
    m.message_id,
    m.reply_to,
    m.correlation_id,
    m.sequence,
    m.partition,
    m."offset",
    m."timestamp",
    m.requeued,
    m.forced,
    m.attempts,
    m.last_tried_at,
    m.error,
    m.log,
    m.journal
   FROM ferryman.outgoing_batch b,
    LATERAL ( SELECT searched.id,
            (( SELECT (b."position" || '{}'::bigint[])))[searched.n] AS "position",
            searched.key_hash,
            (( SELECT (b.registered_at || '{}'::timestamp with time zone[])))[searched.n] AS registered_at,
            searched.key,
            (( SELECT to_jsonb(b.origin) AS to_jsonb) ->> (searched.n - 1)) AS origin,
            (( SELECT to_jsonb(b.via) AS to_jsonb) ->> (searched.n - 1)) AS via,
            (( SELECT (b.data || '{}'::text[])))[searched.n] AS data,
            (( SELECT (b.ready_at || '{}'::timestamp with time zone[])))[searched.n] AS ready_at,
            (( SELECT COALESCE((b.body_prefix || '\x'::bytea), '\x'::bytea) AS "coalesce") || (( SELECT (b.body || '{}'::bytea[])))[searched.n]) AS body,
            (( SELECT to_jsonb(b.content_type) AS to_jsonb) ->> (searched.n - 1)) AS content_type,
            (( SELECT (b.state || '{}'::boolean[])))[searched.n] AS state,
            (( SELECT to_jsonb(b.topic) AS to_jsonb) ->> (searched.n - 1)) AS topic,
            (( SELECT (b.raw_key || '{}'::bytea[])))[searched.n] AS raw_key,
            (( SELECT (b.headers || '{}'::bytea[])))[searched.n] AS headers,
            (( SELECT to_jsonb(b.type) AS to_jsonb) ->> (searched.n - 1)) AS type,
            (( SELECT to_jsonb(b.message_id) AS to_jsonb) ->> (searched.n - 1)) AS message_id,
            (( SELECT (b.reply_to || '{}'::text[])))[searched.n] AS reply_to,
            (( SELECT (b.correlation_id || '{}'::text[])))[searched.n] AS correlation_id,
            (( SELECT (b.sequence || '{}'::bigint[])))[searched.n] AS sequence,
            (( SELECT (b.partition || '{}'::integer[])))[searched.n] AS partition,
            (( SELECT (b."offset" || '{}'::bigint[])))[searched.n] AS "offset",
            (( SELECT (b."timestamp" || '{}'::timestamp with time zone[])))[searched.n] AS "timestamp",
            (( SELECT (b.requeued || '{}'::boolean[])))[searched.n] AS requeued,
            (( SELECT (b.forced || '{}'::boolean[])))[searched.n] AS forced,
            (( SELECT (b.attempts || '{}'::integer[])))[searched.n] AS attempts,
            (( SELECT (b.last_tried_at || '{}'::timestamp with time zone[])))[searched.n] AS last_tried_at,
            (( SELECT (b.error || '{}'::text[])))[searched.n] AS error,
            (( SELECT (b.log || '{}'::text[])))[searched.n] AS log,
            (( SELECT (b.journal || '{}'::jsonb[])))[searched.n] AS journal
           FROM ( SELECT generate_series(1, b.messages) AS n,
                    unnest(b.id) AS id,
                    unnest(b.key_hash) AS key_hash,
                    unnest(b.key) AS key) searched
          ORDER BY b.first_id) m;


CREATE VIEW ferryman.outgoing_finished AS
 SELECT outgoing_history.id,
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
    outgoing_history.status,
    outgoing_history.finished_at
   FROM ferryman.outgoing_history
UNION ALL
 SELECT outgoing_in_batch.id,
    outgoing_in_batch."position",
    outgoing_in_batch.lane,
    outgoing_in_batch.key_hash,
    outgoing_in_batch.registered_at,
    outgoing_in_batch.key,
    outgoing_in_batch.origin,
    outgoing_in_batch.via,
    outgoing_in_batch.data,
    outgoing_in_batch.ready_at,
    outgoing_in_batch.body,
    outgoing_in_batch.content_type,
    outgoing_in_batch.state,
    outgoing_in_batch.topic,
    outgoing_in_batch.raw_key,
    outgoing_in_batch.headers,
    outgoing_in_batch.type,
    outgoing_in_batch.message_id,
    outgoing_in_batch.reply_to,
    outgoing_in_batch.correlation_id,
    outgoing_in_batch.sequence,
    outgoing_in_batch.partition,
    outgoing_in_batch."offset",
    outgoing_in_batch."timestamp",
    outgoing_in_batch.requeued,
    outgoing_in_batch.forced,
    outgoing_in_batch.attempts,
    outgoing_in_batch.last_tried_at,
    outgoing_in_batch.error,
    outgoing_in_batch.log,
    outgoing_in_batch.journal,
    outgoing_in_batch.status,
    outgoing_in_batch.finished_at
   FROM ferryman.outgoing_in_batch;


CREATE VIEW ferryman.outgoing AS
 SELECT m.id,
    ( SELECT e.name
           FROM ferryman.endpoint e
          WHERE (e.id = ferryman.endpoint_of(m.lane))) AS producer,
    m.status,
    m.key,
    COALESCE(m.topic, ( SELECT e.topic
           FROM ferryman.endpoint e
          WHERE (e.id = ferryman.endpoint_of(m.lane)))) AS topic,
    ferryman.wire_id(m.id, m.ready_at) AS message_id,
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
            outgoing_finished.status,
            outgoing_finished.id,
            outgoing_finished."position",
            outgoing_finished.lane,
            outgoing_finished.key_hash,
            outgoing_finished.registered_at,
            outgoing_finished.key,
            outgoing_finished.origin,
            outgoing_finished.via,
            outgoing_finished.data,
            outgoing_finished.ready_at,
            outgoing_finished.body,
            outgoing_finished.content_type,
            outgoing_finished.state,
            outgoing_finished.topic,
            outgoing_finished.raw_key,
            outgoing_finished.headers,
            outgoing_finished.type,
            outgoing_finished.message_id,
            outgoing_finished.reply_to,
            outgoing_finished.correlation_id,
            outgoing_finished.sequence,
            outgoing_finished.partition,
            outgoing_finished."offset",
            outgoing_finished."timestamp",
            outgoing_finished.requeued,
            outgoing_finished.forced,
            outgoing_finished.attempts,
            outgoing_finished.last_tried_at,
            outgoing_finished.error,
            outgoing_finished.log,
            outgoing_finished.journal,
            NULL::timestamp with time zone,
            outgoing_finished.finished_at,
            false
           FROM ferryman.outgoing_finished) m;


CREATE TABLE ferryman.outgoing_batch_cancelled (
    lane integer,
    messages integer,
    first_id bigint,
    last_id bigint NOT NULL,
    first_position bigint,
    last_position bigint,
    id bigint[],
    "position" bigint[],
    key_hash integer[],
    registered_at timestamp with time zone[],
    key text[],
    origin text[],
    via text[],
    data text[],
    ready_at timestamp with time zone[],
    body bytea[],
    content_type text[],
    state boolean[],
    topic text[],
    raw_key bytea[],
    headers bytea[],
    type text[],
    message_id text[],
    reply_to text[],
    correlation_id text[],
    sequence bigint[],
    partition integer[],
    "offset" bigint[],
    "timestamp" timestamp with time zone[],
    requeued boolean[],
    forced boolean[],
    attempts integer[],
    last_tried_at timestamp with time zone[],
    error text[],
    log text[],
    journal jsonb[],
    body_prefix bytea,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
)
PARTITION BY RANGE (finished_at);
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN "position" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN "position" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN key_hash SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN key_hash SET STORAGE EXTERNAL;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN key_hash SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN registered_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN registered_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN key SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN key SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN origin SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN origin SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN via SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN via SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN data SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN ready_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN ready_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN body SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN body SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN content_type SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN content_type SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN state SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN state SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN topic SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN topic SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN raw_key SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN raw_key SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN headers SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN headers SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN type SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN type SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN message_id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN message_id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN reply_to SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN reply_to SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN correlation_id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN correlation_id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN sequence SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN sequence SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN partition SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN partition SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN "offset" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN "offset" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN "timestamp" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN "timestamp" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN requeued SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN requeued SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN forced SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN forced SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN attempts SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN attempts SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN last_tried_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN last_tried_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN error SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN error SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN log SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN log SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN journal SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN journal SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN body_prefix SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ALTER COLUMN body_prefix SET COMPRESSION lz4;


CREATE TABLE ferryman.outgoing_batch_cancelled_default (
    lane integer,
    messages integer,
    first_id bigint,
    last_id bigint NOT NULL,
    first_position bigint,
    last_position bigint,
    id bigint[],
    "position" bigint[],
    key_hash integer[],
    registered_at timestamp with time zone[],
    key text[],
    origin text[],
    via text[],
    data text[],
    ready_at timestamp with time zone[],
    body bytea[],
    content_type text[],
    state boolean[],
    topic text[],
    raw_key bytea[],
    headers bytea[],
    type text[],
    message_id text[],
    reply_to text[],
    correlation_id text[],
    sequence bigint[],
    partition integer[],
    "offset" bigint[],
    "timestamp" timestamp with time zone[],
    requeued boolean[],
    forced boolean[],
    attempts integer[],
    last_tried_at timestamp with time zone[],
    error text[],
    log text[],
    journal jsonb[],
    body_prefix bytea,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
);
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN "position" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN "position" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN key_hash SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN key_hash SET STORAGE EXTERNAL;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN key_hash SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN registered_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN registered_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN key SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN key SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN origin SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN origin SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN via SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN via SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN data SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN ready_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN ready_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN body SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN body SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN content_type SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN content_type SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN state SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN state SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN topic SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN topic SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN raw_key SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN raw_key SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN headers SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN headers SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN type SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN type SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN message_id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN message_id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN reply_to SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN reply_to SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN correlation_id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN correlation_id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN sequence SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN sequence SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN partition SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN partition SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN "offset" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN "offset" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN "timestamp" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN "timestamp" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN requeued SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN requeued SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN forced SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN forced SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN attempts SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN attempts SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN last_tried_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN last_tried_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN error SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN error SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN log SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN log SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN journal SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN journal SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN body_prefix SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default ALTER COLUMN body_prefix SET COMPRESSION lz4;


CREATE TABLE ferryman.outgoing_batch_duplicate (
    lane integer,
    messages integer,
    first_id bigint,
    last_id bigint NOT NULL,
    first_position bigint,
    last_position bigint,
    id bigint[],
    "position" bigint[],
    key_hash integer[],
    registered_at timestamp with time zone[],
    key text[],
    origin text[],
    via text[],
    data text[],
    ready_at timestamp with time zone[],
    body bytea[],
    content_type text[],
    state boolean[],
    topic text[],
    raw_key bytea[],
    headers bytea[],
    type text[],
    message_id text[],
    reply_to text[],
    correlation_id text[],
    sequence bigint[],
    partition integer[],
    "offset" bigint[],
    "timestamp" timestamp with time zone[],
    requeued boolean[],
    forced boolean[],
    attempts integer[],
    last_tried_at timestamp with time zone[],
    error text[],
    log text[],
    journal jsonb[],
    body_prefix bytea,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
)
PARTITION BY RANGE (finished_at);
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN "position" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN "position" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN key_hash SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN key_hash SET STORAGE EXTERNAL;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN key_hash SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN registered_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN registered_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN key SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN key SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN origin SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN origin SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN via SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN via SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN data SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN ready_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN ready_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN body SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN body SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN content_type SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN content_type SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN state SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN state SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN topic SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN topic SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN raw_key SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN raw_key SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN headers SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN headers SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN type SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN type SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN message_id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN message_id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN reply_to SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN reply_to SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN correlation_id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN correlation_id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN sequence SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN sequence SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN partition SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN partition SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN "offset" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN "offset" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN "timestamp" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN "timestamp" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN requeued SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN requeued SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN forced SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN forced SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN attempts SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN attempts SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN last_tried_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN last_tried_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN error SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN error SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN log SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN log SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN journal SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN journal SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN body_prefix SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ALTER COLUMN body_prefix SET COMPRESSION lz4;


CREATE TABLE ferryman.outgoing_batch_duplicate_default (
    lane integer,
    messages integer,
    first_id bigint,
    last_id bigint NOT NULL,
    first_position bigint,
    last_position bigint,
    id bigint[],
    "position" bigint[],
    key_hash integer[],
    registered_at timestamp with time zone[],
    key text[],
    origin text[],
    via text[],
    data text[],
    ready_at timestamp with time zone[],
    body bytea[],
    content_type text[],
    state boolean[],
    topic text[],
    raw_key bytea[],
    headers bytea[],
    type text[],
    message_id text[],
    reply_to text[],
    correlation_id text[],
    sequence bigint[],
    partition integer[],
    "offset" bigint[],
    "timestamp" timestamp with time zone[],
    requeued boolean[],
    forced boolean[],
    attempts integer[],
    last_tried_at timestamp with time zone[],
    error text[],
    log text[],
    journal jsonb[],
    body_prefix bytea,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
);
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN "position" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN "position" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN key_hash SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN key_hash SET STORAGE EXTERNAL;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN key_hash SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN registered_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN registered_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN key SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN key SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN origin SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN origin SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN via SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN via SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN data SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN ready_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN ready_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN body SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN body SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN content_type SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN content_type SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN state SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN state SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN topic SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN topic SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN raw_key SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN raw_key SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN headers SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN headers SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN type SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN type SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN message_id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN message_id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN reply_to SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN reply_to SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN correlation_id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN correlation_id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN sequence SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN sequence SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN partition SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN partition SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN "offset" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN "offset" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN "timestamp" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN "timestamp" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN requeued SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN requeued SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN forced SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN forced SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN attempts SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN attempts SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN last_tried_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN last_tried_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN error SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN error SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN log SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN log SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN journal SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN journal SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN body_prefix SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default ALTER COLUMN body_prefix SET COMPRESSION lz4;


CREATE TABLE ferryman.outgoing_batch_sent (
    lane integer,
    messages integer,
    first_id bigint,
    last_id bigint NOT NULL,
    first_position bigint,
    last_position bigint,
    id bigint[],
    "position" bigint[],
    key_hash integer[],
    registered_at timestamp with time zone[],
    key text[],
    origin text[],
    via text[],
    data text[],
    ready_at timestamp with time zone[],
    body bytea[],
    content_type text[],
    state boolean[],
    topic text[],
    raw_key bytea[],
    headers bytea[],
    type text[],
    message_id text[],
    reply_to text[],
    correlation_id text[],
    sequence bigint[],
    partition integer[],
    "offset" bigint[],
    "timestamp" timestamp with time zone[],
    requeued boolean[],
    forced boolean[],
    attempts integer[],
    last_tried_at timestamp with time zone[],
    error text[],
    log text[],
    journal jsonb[],
    body_prefix bytea,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
)
PARTITION BY RANGE (finished_at);
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN "position" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN "position" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN key_hash SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN key_hash SET STORAGE EXTERNAL;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN key_hash SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN registered_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN registered_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN key SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN key SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN origin SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN origin SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN via SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN via SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN data SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN ready_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN ready_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN body SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN body SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN content_type SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN content_type SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN state SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN state SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN topic SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN topic SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN raw_key SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN raw_key SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN headers SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN headers SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN type SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN type SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN message_id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN message_id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN reply_to SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN reply_to SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN correlation_id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN correlation_id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN sequence SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN sequence SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN partition SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN partition SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN "offset" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN "offset" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN "timestamp" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN "timestamp" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN requeued SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN requeued SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN forced SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN forced SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN attempts SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN attempts SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN last_tried_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN last_tried_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN error SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN error SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN log SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN log SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN journal SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN journal SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN body_prefix SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent ALTER COLUMN body_prefix SET COMPRESSION lz4;


CREATE TABLE ferryman.outgoing_batch_sent_20261231_000000 (
    lane integer,
    messages integer,
    first_id bigint,
    last_id bigint NOT NULL,
    first_position bigint,
    last_position bigint,
    id bigint[],
    "position" bigint[],
    key_hash integer[],
    registered_at timestamp with time zone[],
    key text[],
    origin text[],
    via text[],
    data text[],
    ready_at timestamp with time zone[],
    body bytea[],
    content_type text[],
    state boolean[],
    topic text[],
    raw_key bytea[],
    headers bytea[],
    type text[],
    message_id text[],
    reply_to text[],
    correlation_id text[],
    sequence bigint[],
    partition integer[],
    "offset" bigint[],
    "timestamp" timestamp with time zone[],
    requeued boolean[],
    forced boolean[],
    attempts integer[],
    last_tried_at timestamp with time zone[],
    error text[],
    log text[],
    journal jsonb[],
    body_prefix bytea,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
);
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN "position" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN "position" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN key_hash SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN key_hash SET STORAGE EXTERNAL;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN key_hash SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN registered_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN registered_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN key SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN key SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN origin SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN origin SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN via SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN via SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN data SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN ready_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN ready_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN body SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN body SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN content_type SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN content_type SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN state SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN state SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN topic SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN topic SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN raw_key SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN raw_key SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN headers SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN headers SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN type SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN type SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN message_id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN message_id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN reply_to SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN reply_to SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN correlation_id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN correlation_id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN sequence SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN sequence SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN partition SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN partition SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN "offset" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN "offset" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN "timestamp" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN "timestamp" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN requeued SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN requeued SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN forced SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN forced SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN attempts SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN attempts SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN last_tried_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN last_tried_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN error SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN error SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN log SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN log SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN journal SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN journal SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN body_prefix SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 ALTER COLUMN body_prefix SET COMPRESSION lz4;

ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000 REPLICA IDENTITY FULL;


CREATE TABLE ferryman.outgoing_batch_sent_default (
    lane integer,
    messages integer,
    first_id bigint,
    last_id bigint NOT NULL,
    first_position bigint,
    last_position bigint,
    id bigint[],
    "position" bigint[],
    key_hash integer[],
    registered_at timestamp with time zone[],
    key text[],
    origin text[],
    via text[],
    data text[],
    ready_at timestamp with time zone[],
    body bytea[],
    content_type text[],
    state boolean[],
    topic text[],
    raw_key bytea[],
    headers bytea[],
    type text[],
    message_id text[],
    reply_to text[],
    correlation_id text[],
    sequence bigint[],
    partition integer[],
    "offset" bigint[],
    "timestamp" timestamp with time zone[],
    requeued boolean[],
    forced boolean[],
    attempts integer[],
    last_tried_at timestamp with time zone[],
    error text[],
    log text[],
    journal jsonb[],
    body_prefix bytea,
    status text NOT NULL,
    finished_at timestamp with time zone NOT NULL
);
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN "position" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN "position" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN key_hash SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN key_hash SET STORAGE EXTERNAL;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN key_hash SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN registered_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN registered_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN key SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN key SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN origin SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN origin SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN via SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN via SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN data SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN ready_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN ready_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN body SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN body SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN content_type SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN content_type SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN state SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN state SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN topic SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN topic SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN raw_key SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN raw_key SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN headers SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN headers SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN type SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN type SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN message_id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN message_id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN reply_to SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN reply_to SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN correlation_id SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN correlation_id SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN sequence SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN sequence SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN partition SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN partition SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN "offset" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN "offset" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN "timestamp" SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN "timestamp" SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN requeued SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN requeued SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN forced SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN forced SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN attempts SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN attempts SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN last_tried_at SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN last_tried_at SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN error SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN error SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN log SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN log SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN journal SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN journal SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN body_prefix SET STATISTICS 0;
ALTER TABLE ONLY ferryman.outgoing_batch_sent_default ALTER COLUMN body_prefix SET COMPRESSION lz4;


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

ALTER TABLE ONLY ferryman.outgoing_cancelled REPLICA IDENTITY FULL;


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

ALTER TABLE ONLY ferryman.outgoing_cancelled_default REPLICA IDENTITY FULL;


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

ALTER TABLE ONLY ferryman.outgoing_discarded REPLICA IDENTITY FULL;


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

ALTER TABLE ONLY ferryman.outgoing_discarded_default REPLICA IDENTITY FULL;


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

ALTER TABLE ONLY ferryman.outgoing_duplicate REPLICA IDENTITY FULL;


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

ALTER TABLE ONLY ferryman.outgoing_duplicate_default REPLICA IDENTITY FULL;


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

ALTER TABLE ONLY ferryman.outgoing_sent REPLICA IDENTITY FULL;


CREATE TABLE ferryman.outgoing_sent_20261231_000000 (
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
ALTER TABLE ONLY ferryman.outgoing_sent_20261231_000000 ALTER COLUMN data SET COMPRESSION lz4;
ALTER TABLE ONLY ferryman.outgoing_sent_20261231_000000 ALTER COLUMN body SET COMPRESSION lz4;

ALTER TABLE ONLY ferryman.outgoing_sent_20261231_000000 REPLICA IDENTITY FULL;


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

ALTER TABLE ONLY ferryman.outgoing_sent_default REPLICA IDENTITY FULL;


CREATE VIEW ferryman.paused AS
 SELECT e.id AS endpoint,
    p.stage,
    p.target,
    p.paused_at,
    p.paused_by,
    p.reason
   FROM (ferryman.pause p
     JOIN ferryman.endpoint e ON (((p.target = ANY (ferryman.pause_targets(e.kind, e.name, e.broker))) AND ((e.kind = 'consumer'::text) = (p.stage = ANY (ARRAY['load'::text, 'deserialize'::text]))))));


CREATE TABLE ferryman.reaction (
    event text NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    pool text NOT NULL,
    priority integer NOT NULL,
    "position" integer NOT NULL,
    definition text,
    step text,
    key text[],
    CONSTRAINT reaction_check CHECK (((definition IS NOT NULL) = (kind = 'flow'::text))),
    CONSTRAINT reaction_kind_check CHECK ((kind = ANY (ARRAY['event'::text, 'flow'::text])))
);


CREATE TABLE ferryman.reading_gap (
    consumer text NOT NULL,
    since timestamp with time zone NOT NULL,
    until timestamp with time zone DEFAULT 'infinity'::timestamp with time zone NOT NULL
)
WITH (fillfactor='20');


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


CREATE TABLE ferryman.seen_transaction (
    pid integer NOT NULL,
    virtual_xid text NOT NULL,
    seen_at timestamp with time zone DEFAULT now() NOT NULL
);


CREATE TABLE ferryman.settings_mismatch (
    endpoint integer NOT NULL,
    process text NOT NULL,
    seen_at timestamp with time zone DEFAULT now() NOT NULL
);


CREATE TABLE ferryman.signal (
    id bigint NOT NULL,
    subject text NOT NULL,
    payload json NOT NULL,
    at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    fresh boolean DEFAULT true NOT NULL,
    earliest timestamp with time zone,
    latest timestamp with time zone
);


ALTER TABLE ferryman.signal ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME ferryman.signal_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


CREATE TABLE ferryman.source_state (
    endpoint integer NOT NULL,
    key_columns text[] NOT NULL,
    state jsonb NOT NULL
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
    delay double precision NOT NULL,
    requeued bigint DEFAULT 0 NOT NULL
)
WITH (fillfactor='70');


CREATE TABLE ferryman.tally_expired (
    endpoint integer NOT NULL,
    status text NOT NULL,
    messages bigint NOT NULL,
    delay double precision NOT NULL,
    last_minute timestamp with time zone NOT NULL
);


CREATE TABLE ferryman.throttle (
    broker text NOT NULL,
    free_at timestamp with time zone NOT NULL,
    reason text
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


ALTER TABLE ONLY ferryman.incoming_batch ATTACH PARTITION ferryman.incoming_batch_duplicate FOR VALUES IN ('duplicate');


ALTER TABLE ONLY ferryman.incoming_batch_duplicate ATTACH PARTITION ferryman.incoming_batch_duplicate_default DEFAULT;


ALTER TABLE ONLY ferryman.incoming_batch ATTACH PARTITION ferryman.incoming_batch_processed FOR VALUES IN ('processed');


ALTER TABLE ONLY ferryman.incoming_batch_processed ATTACH PARTITION ferryman.incoming_batch_processed_20261231_000000 FOR VALUES FROM ('2026-12-31 00:00:00+00') TO ('2027-01-01 00:00:00+00');


ALTER TABLE ONLY ferryman.incoming_batch_processed ATTACH PARTITION ferryman.incoming_batch_processed_default DEFAULT;


ALTER TABLE ONLY ferryman.incoming_history ATTACH PARTITION ferryman.incoming_discarded FOR VALUES IN ('discarded');


ALTER TABLE ONLY ferryman.incoming_discarded ATTACH PARTITION ferryman.incoming_discarded_default DEFAULT;


ALTER TABLE ONLY ferryman.incoming_history ATTACH PARTITION ferryman.incoming_duplicate FOR VALUES IN ('duplicate');


ALTER TABLE ONLY ferryman.incoming_duplicate ATTACH PARTITION ferryman.incoming_duplicate_default DEFAULT;


ALTER TABLE ONLY ferryman.incoming_history ATTACH PARTITION ferryman.incoming_processed FOR VALUES IN ('processed');


ALTER TABLE ONLY ferryman.incoming_processed ATTACH PARTITION ferryman.incoming_processed_20261231_000000 FOR VALUES FROM ('2026-12-31 00:00:00+00') TO ('2027-01-01 00:00:00+00');


ALTER TABLE ONLY ferryman.incoming_processed ATTACH PARTITION ferryman.incoming_processed_default DEFAULT;


ALTER TABLE ONLY ferryman.job_history ATTACH PARTITION ferryman.job_discarded FOR VALUES IN ('discarded');


ALTER TABLE ONLY ferryman.job_discarded ATTACH PARTITION ferryman.job_discarded_default DEFAULT;


ALTER TABLE ONLY ferryman.job_history ATTACH PARTITION ferryman.job_done FOR VALUES IN ('done');


ALTER TABLE ONLY ferryman.job_done ATTACH PARTITION ferryman.job_done_default DEFAULT;


ALTER TABLE ONLY ferryman.outgoing_batch ATTACH PARTITION ferryman.outgoing_batch_cancelled FOR VALUES IN ('cancelled');


ALTER TABLE ONLY ferryman.outgoing_batch_cancelled ATTACH PARTITION ferryman.outgoing_batch_cancelled_default DEFAULT;


ALTER TABLE ONLY ferryman.outgoing_batch ATTACH PARTITION ferryman.outgoing_batch_duplicate FOR VALUES IN ('duplicate');


ALTER TABLE ONLY ferryman.outgoing_batch_duplicate ATTACH PARTITION ferryman.outgoing_batch_duplicate_default DEFAULT;


ALTER TABLE ONLY ferryman.outgoing_batch ATTACH PARTITION ferryman.outgoing_batch_sent FOR VALUES IN ('sent');


ALTER TABLE ONLY ferryman.outgoing_batch_sent ATTACH PARTITION ferryman.outgoing_batch_sent_20261231_000000 FOR VALUES FROM ('2026-12-31 00:00:00+00') TO ('2027-01-01 00:00:00+00');


ALTER TABLE ONLY ferryman.outgoing_batch_sent ATTACH PARTITION ferryman.outgoing_batch_sent_default DEFAULT;


ALTER TABLE ONLY ferryman.outgoing_history ATTACH PARTITION ferryman.outgoing_cancelled FOR VALUES IN ('cancelled');


ALTER TABLE ONLY ferryman.outgoing_cancelled ATTACH PARTITION ferryman.outgoing_cancelled_default DEFAULT;


ALTER TABLE ONLY ferryman.outgoing_history ATTACH PARTITION ferryman.outgoing_discarded FOR VALUES IN ('discarded');


ALTER TABLE ONLY ferryman.outgoing_discarded ATTACH PARTITION ferryman.outgoing_discarded_default DEFAULT;


ALTER TABLE ONLY ferryman.outgoing_history ATTACH PARTITION ferryman.outgoing_duplicate FOR VALUES IN ('duplicate');


ALTER TABLE ONLY ferryman.outgoing_duplicate ATTACH PARTITION ferryman.outgoing_duplicate_default DEFAULT;


ALTER TABLE ONLY ferryman.outgoing_history ATTACH PARTITION ferryman.outgoing_sent FOR VALUES IN ('sent');


ALTER TABLE ONLY ferryman.outgoing_sent ATTACH PARTITION ferryman.outgoing_sent_20261231_000000 FOR VALUES FROM ('2026-12-31 00:00:00+00') TO ('2027-01-01 00:00:00+00');


ALTER TABLE ONLY ferryman.outgoing_sent ATTACH PARTITION ferryman.outgoing_sent_default DEFAULT;


INSERT INTO ferryman.alert_round VALUES ('2026-12-31 23:10:07.895227+00');


INSERT INTO ferryman.audit OVERRIDING SYSTEM VALUE VALUES (1, '2026-12-31 23:10:08.561852+00', 'operator', 'discard', 'outgoing statuses=failed key=discarded', NULL, 1);
INSERT INTO ferryman.audit OVERRIDING SYSTEM VALUE VALUES (2, '2026-12-31 23:10:08.567968+00', 'operator', 'discard', 'incoming statuses=failed key=discarded', NULL, 1);


INSERT INTO ferryman.deployment VALUES ('shop', true);


INSERT INTO ferryman.endpoint OVERRIDING SYSTEM VALUE VALUES (1, 'producer', 'items', 'main', 4, true, 'shop.items', true, false, 16777216, false, 0, '2026-12-31 23:10:08.123698+00', '00ec33964025c99f4f53cda18c2baa0c', '2026-12-31 23:10:08.123698+00', '{}', '{"type": "items", "topic": "shop.items"}');
INSERT INTO ferryman.endpoint OVERRIDING SYSTEM VALUE VALUES (2, 'producer', 'notes', 'main', 4, false, 'shop.notes', false, false, 16777216, false, 0, '2026-12-31 23:10:08.123698+00', '002c823194c9719c4f53cda18c2baa0c', '2026-12-31 23:10:08.123698+00', '{}', '{"type": "notes", "topic": "shop.notes"}');
INSERT INTO ferryman.endpoint OVERRIDING SYSTEM VALUE VALUES (3, 'producer', 'main.replies', 'main', 4, false, 'shop.main.replies', false, false, 16777216, false, 0, '2026-12-31 23:10:08.123698+00', 'a8930d06ec73de904f53cda18c2baa0c', '2026-12-31 23:10:08.123698+00', '{}', '{}');
INSERT INTO ferryman.endpoint OVERRIDING SYSTEM VALUE VALUES (4, 'consumer', 'inbox', 'main', 4, false, NULL, false, false, 0, false, 0, '2026-12-31 23:10:08.123698+00', '71b205193e53f5c64f53cda18c2baa0c', '2026-12-31 23:10:08.123698+00', '{}', '{"group": "shop.inbox"}');


INSERT INTO ferryman.event OVERRIDING SYSTEM VALUE VALUES (1000000000, 'nap', false);
INSERT INTO ferryman.event OVERRIDING SYSTEM VALUE VALUES (1000000001, 'work', false);


INSERT INTO ferryman.flow_definition VALUES ('b7954c80c543daba6b0adf82', 'nap', '{"flow":{"name":"nap","trigger":"nap","steps":[{"id":"sleep","use":"wait","with":{"for":"${event.seconds}"}},{"id":"note","use":"tests.upgrades.deployment.step"}]},"folder":".","files":{}}', '2026-12-31 23:10:08.216882+00');


INSERT INTO ferryman.incoming_discarded_default VALUES (14, 14, 256, -1691086096, '2026-12-31 23:10:08.245077+00', 'discarded', NULL, NULL, NULL, NULL, '\x7b7d', NULL, NULL, 'in', NULL, NULL, NULL, 'discarded', NULL, NULL, NULL, 0, 3, '2023-11-14 22:13:20+00', NULL, NULL, 1, '2026-12-31 23:10:08.359926+00', 'not mended yet', NULL, '[{"at": "2026-12-31T23:10:08.36666+00:00", "event": "processing_failed", "detail": "not mended yet"}, {"at": "2026-12-31T23:10:08.569353+00:00", "by": "operator", "event": "discarded"}]', 'discarded', '2026-12-31 23:10:08.567968+00');


INSERT INTO ferryman.incoming_duplicate_default VALUES (12, 12, 256, 701130344, '2026-12-31 23:10:08.245077+00', 'done', NULL, NULL, NULL, NULL, '\x7b7d', NULL, NULL, 'in', NULL, NULL, NULL, 'done', NULL, NULL, NULL, 0, 1, '2023-11-14 22:13:20+00', NULL, NULL, NULL, NULL, NULL, NULL, '[{"at": "2026-12-31T23:10:08.367039+00:00", "event": "duplicate", "detail": "a repeat of message 11"}]', 'duplicate', '2026-12-31 23:10:08.359926+00');


INSERT INTO ferryman.incoming_processed_20261231_000000 VALUES (11, 11, 256, 701130344, '2026-12-31 23:10:08.245077+00', 'done', NULL, NULL, NULL, NULL, '\x7b7d', NULL, NULL, 'in', NULL, NULL, NULL, 'done', NULL, NULL, NULL, 0, 0, '2023-11-14 22:13:20+00', NULL, NULL, NULL, '2026-12-31 23:10:08.359926+00', NULL, NULL, NULL, 'processed', '2026-12-31 23:10:08.359926+00');


INSERT INTO ferryman.job VALUES (9, 'event', 'tests.upgrades.deployment.work', 'work', NULL, '', 0, '{"name":"running"}', NULL, NULL, NULL, NULL, NULL, '2026-12-31 23:10:08.574387+00', '2026-12-31 23:10:08.575056+00', 1, 0, 0, NULL, NULL, 'running', '2026-12-31 23:10:08.574387+00', 'a worker that has died', NULL);
INSERT INTO ferryman.job VALUES (10, 'flow', 'nap', 'nap', NULL, '', 0, '{"name":"running","seconds":0}', NULL, NULL, NULL, 'b7954c80c543daba6b0adf82', 'sleep', '2026-12-31 23:10:08.574683+00', '2026-12-31 23:10:08.575673+00', 1, 0, 0, NULL, NULL, 'running', '2026-12-31 23:10:08.574684+00', 'a worker that has died', NULL);
INSERT INTO ferryman.job VALUES (3, 'event', 'tests.upgrades.deployment.work', 'work', NULL, '', 0, '{"name":"failed"}', NULL, NULL, NULL, NULL, NULL, '2026-12-31 23:10:08.251179+00', '2026-12-31 23:10:08.400335+00', 1, 0, 0, 'not mended yet', NULL, 'failed', '2026-12-31 23:10:08.41364+00', NULL, NULL);
INSERT INTO ferryman.job VALUES (11, 'event', 'tests.upgrades.deployment.work', 'work', NULL, '', 0, '{"name":"queued"}', NULL, NULL, NULL, NULL, NULL, '2026-12-31 23:10:08.576273+00', NULL, 0, 0, 0, NULL, NULL, 'queued', '2026-12-31 23:10:08.576273+00', NULL, NULL);
INSERT INTO ferryman.job VALUES (4, 'flow', 'nap', 'nap', NULL, '', 0, '{"name":"failed","seconds":0}', '{"steps":2,"spent":2,"passes":{"sleep":1},"failure":{"step":"note","code":"rejected","error":"not mended yet"},"failures":{"note":{"step":"note","code":"rejected","error":"not mended yet"}}}', NULL, NULL, 'b7954c80c543daba6b0adf82', 'note', '2026-12-31 23:10:08.251538+00', '2026-12-31 23:10:08.414937+00', 1, 0, 0, 'step "note" failed (rejected): not mended yet', NULL, 'failed', '2026-12-31 23:10:08.420953+00', NULL, NULL);
INSERT INTO ferryman.job VALUES (12, 'flow', 'nap', 'nap', NULL, '', 0, '{"name":"queued","seconds":0}', NULL, NULL, NULL, 'b7954c80c543daba6b0adf82', 'sleep', '2026-12-31 23:10:08.576538+00', NULL, 0, 0, 0, NULL, NULL, 'queued', '2026-12-31 23:10:08.576539+00', NULL, NULL);
INSERT INTO ferryman.job VALUES (7, 'event', 'tests.upgrades.deployment.work', 'work', NULL, '', 0, '{"name":"waiting"}', NULL, NULL, NULL, NULL, NULL, '2026-12-31 23:10:08.253131+00', '2026-12-31 23:10:08.440287+00', 1, 1, 0, NULL, NULL, 'waiting', '2027-01-01 00:10:08.441742+00', NULL, NULL);
INSERT INTO ferryman.job VALUES (8, 'flow', 'nap', 'nap', NULL, '', 0, '{"name":"waiting","seconds":3600}', '{"waiting_since":"2026-12-31T23:10:08.443782Z"}', NULL, NULL, 'b7954c80c543daba6b0adf82', 'sleep', '2026-12-31 23:10:08.253427+00', '2026-12-31 23:10:08.442492+00', 1, 0, 0, NULL, NULL, 'waiting', '2027-01-01 00:10:08.444063+00', NULL, NULL);


INSERT INTO ferryman.job_discarded_default VALUES (5, 'event', 'tests.upgrades.deployment.work', 'work', NULL, '', 0, '{"name":"discarded"}', NULL, NULL, NULL, NULL, '2026-12-31 23:10:08.252154+00', '2026-12-31 23:10:08.421697+00', 1, 'not mended yet', '[{"at": "2026-12-31T23:10:08.572267+00:00", "by": "operator", "event": "discarded"}]', NULL, NULL, 'discarded', '2026-12-31 23:10:08.573215+00');
INSERT INTO ferryman.job_discarded_default VALUES (6, 'flow', 'nap', 'nap', NULL, '', 0, '{"name":"discarded","seconds":0}', NULL, NULL, 'b7954c80c543daba6b0adf82', 'note', '2026-12-31 23:10:08.252541+00', '2026-12-31 23:10:08.433675+00', 1, 'step "note" failed (rejected): not mended yet', '[{"at": "2026-12-31T23:10:08.572318+00:00", "by": "operator", "event": "discarded"}]', NULL, NULL, 'discarded', '2026-12-31 23:10:08.573791+00');


INSERT INTO ferryman.job_done_default VALUES (1, 'event', 'tests.upgrades.deployment.work', 'work', NULL, '', 0, '{"name":"done"}', NULL, NULL, NULL, NULL, '2026-12-31 23:10:08.249569+00', '2026-12-31 23:10:08.384607+00', 1, NULL, NULL, NULL, NULL, 'done', '2026-12-31 23:10:08.388463+00');
INSERT INTO ferryman.job_done_default VALUES (2, 'flow', 'nap', 'nap', NULL, '', 0, '{"name":"done","seconds":0}', NULL, NULL, 'b7954c80c543daba6b0adf82', 'note', '2026-12-31 23:10:08.250602+00', '2026-12-31 23:10:08.38941+00', 1, NULL, NULL, NULL, '[{"step":"sleep","attempt":1,"started_at":"2026-12-31T23:10:08.395088Z","seconds":0.0013,"inputs":{"for":0},"result":"ok","code":null,"value":null,"error":null,"next":"note"}, {"step":"note","attempt":1,"started_at":"2026-12-31T23:10:08.397836Z","seconds":0.0009,"inputs":{},"result":"ok","code":null,"value":null,"error":null,"next":"end"}]', 'done', '2026-12-31 23:10:08.399513+00');


INSERT INTO ferryman.job_kept VALUES (5, NULL, NULL, NULL);
INSERT INTO ferryman.job_kept VALUES (6, '{"steps":2,"spent":2,"passes":{"sleep":1},"failure":{"step":"note","code":"rejected","error":"not mended yet"},"failures":{"note":{"step":"note","code":"rejected","error":"not mended yet"}}}', NULL, NULL);


INSERT INTO ferryman.job_step VALUES (4, 1, '{"step":"sleep","attempt":1,"started_at":"2026-12-31T23:10:08.416276Z","seconds":0.001,"inputs":{"for":0},"result":"ok","code":null,"value":null,"error":null,"next":"note"}', 'sleep', '\xc0');
INSERT INTO ferryman.job_step VALUES (4, 2, '{"step":"note","attempt":1,"started_at":"2026-12-31T23:10:08.418731Z","seconds":0.0016,"inputs":{},"result":"fail","code":"rejected","value":"not mended yet","error":"not mended yet","next":"failed"}', 'note', '\xae6e6f74206d656e64656420796574');
INSERT INTO ferryman.job_step VALUES (6, 1, '{"step":"sleep","attempt":1,"started_at":"2026-12-31T23:10:08.435338Z","seconds":0.0009,"inputs":{"for":0},"result":"ok","code":null,"value":null,"error":null,"next":"note"}', 'sleep', '\xc0');
INSERT INTO ferryman.job_step VALUES (6, 2, '{"step":"note","attempt":1,"started_at":"2026-12-31T23:10:08.437514Z","seconds":0.0014,"inputs":{},"result":"fail","code":"rejected","value":"not mended yet","error":"not mended yet","next":"failed"}', 'note', '\xae6e6f74206d656e64656420796574');


INSERT INTO ferryman.lane VALUES ('serialize', 64, 1, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL, '2026-12-31 23:10:07.730543+00', false, NULL);
INSERT INTO ferryman.lane VALUES ('serialize', 66, 1, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL, '2026-12-31 23:10:07.730543+00', false, NULL);
INSERT INTO ferryman.lane VALUES ('serialize', 67, 1, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL, '2026-12-31 23:10:07.730543+00', false, NULL);
INSERT INTO ferryman.lane VALUES ('publish', 64, 1, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL, '2026-12-31 23:10:07.730543+00', false, NULL);
INSERT INTO ferryman.lane VALUES ('publish', 66, 1, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL, '2026-12-31 23:10:07.730543+00', false, NULL);
INSERT INTO ferryman.lane VALUES ('publish', 67, 1, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL, '2026-12-31 23:10:07.730543+00', false, NULL);
INSERT INTO ferryman.lane VALUES ('serialize', 129, 2, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL, '2026-12-31 23:10:07.730543+00', false, NULL);
INSERT INTO ferryman.lane VALUES ('publish', 128, 2, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL, '2026-12-31 23:10:07.730543+00', false, NULL);
INSERT INTO ferryman.lane VALUES ('publish', 129, 2, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL, '2026-12-31 23:10:07.730543+00', false, NULL);
INSERT INTO ferryman.lane VALUES ('serialize', 65, 1, NULL, '2000-01-01 00:00:00+00', 5, '{}', '{}', 1798758608281803000, 5, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL, '2026-12-31 23:10:07.730543+00', false, NULL);
INSERT INTO ferryman.lane VALUES ('serialize', 128, 2, NULL, '2000-01-01 00:00:00+00', 18, '{}', '{}', 1798758608581056000, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL, '2026-12-31 23:10:07.730543+00', false, NULL);
INSERT INTO ferryman.lane VALUES ('serialize', 130, 2, NULL, '2000-01-01 00:00:00+00', 9, '{}', '{}', 1798758608320756000, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL, '2026-12-31 23:10:07.730543+00', false, NULL);
INSERT INTO ferryman.lane VALUES ('serialize', 131, 2, NULL, '2000-01-01 00:00:00+00', 10, '{}', '{}', 1798758608325627000, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL, '2026-12-31 23:10:07.730543+00', false, NULL);
INSERT INTO ferryman.lane VALUES ('publish', 65, 1, NULL, '2000-01-01 00:00:00+00', 16, '{}', '{}', 1798758608335903000, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL, '2026-12-31 23:10:07.730543+00', false, NULL);
INSERT INTO ferryman.lane VALUES ('publish', 130, 2, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL, '2026-12-31 23:10:07.730543+00', false, NULL);
INSERT INTO ferryman.lane VALUES ('serialize', 192, 3, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL, '2026-12-31 23:10:07.730543+00', false, NULL);
INSERT INTO ferryman.lane VALUES ('serialize', 193, 3, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL, '2026-12-31 23:10:07.730543+00', false, NULL);
INSERT INTO ferryman.lane VALUES ('serialize', 194, 3, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL, '2026-12-31 23:10:07.730543+00', false, NULL);
INSERT INTO ferryman.lane VALUES ('serialize', 195, 3, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL, '2026-12-31 23:10:07.730543+00', false, NULL);
INSERT INTO ferryman.lane VALUES ('publish', 192, 3, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL, '2026-12-31 23:10:07.730543+00', false, NULL);
INSERT INTO ferryman.lane VALUES ('publish', 193, 3, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL, '2026-12-31 23:10:07.730543+00', false, NULL);
INSERT INTO ferryman.lane VALUES ('publish', 194, 3, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL, '2026-12-31 23:10:07.730543+00', false, NULL);
INSERT INTO ferryman.lane VALUES ('publish', 195, 3, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL, '2026-12-31 23:10:07.730543+00', false, NULL);
INSERT INTO ferryman.lane VALUES ('deserialize', 257, 4, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL, '2026-12-31 23:10:07.730543+00', false, NULL);
INSERT INTO ferryman.lane VALUES ('deserialize', 258, 4, NULL, '2000-01-01 00:00:00+00', 0, '{}', '{}', 0, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL, '2026-12-31 23:10:07.730543+00', false, NULL);
INSERT INTO ferryman.lane VALUES ('publish', 131, 2, NULL, '2000-01-01 00:00:00+00', 17, '{}', '{}', 1798758608527463000, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL, '2026-12-31 23:10:07.730543+00', false, NULL);
INSERT INTO ferryman.lane VALUES ('deserialize', 256, 4, NULL, '2000-01-01 00:00:00+00', 14, '{}', '{}', 1798758608354431000, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL, '2026-12-31 23:10:07.730543+00', false, NULL);
INSERT INTO ferryman.lane VALUES ('deserialize', 259, 4, NULL, '2000-01-01 00:00:00+00', 15, '{}', '{}', 1798758608372789000, 0, '2000-01-01 00:00:00+00', '-infinity', NULL, 0, 0, NULL, 0, NULL, 0, NULL, '2026-12-31 23:10:07.730543+00', false, NULL);


INSERT INTO ferryman.loaded VALUES (4, 'in', 0, 6, NULL, 0, NULL, 0, 0);


INSERT INTO ferryman.migration VALUES (1, '2026-12-31 23:10:07.895227+00', NULL);
INSERT INTO ferryman.migration VALUES (2, '2026-12-31 23:10:07.895227+00', NULL);
INSERT INTO ferryman.migration VALUES (3, '2026-12-31 23:10:07.895227+00', NULL);
INSERT INTO ferryman.migration VALUES (4, '2026-12-31 23:10:07.895227+00', NULL);
INSERT INTO ferryman.migration VALUES (5, '2026-12-31 23:10:07.895227+00', NULL);
INSERT INTO ferryman.migration VALUES (6, '2026-12-31 23:10:07.895227+00', NULL);
INSERT INTO ferryman.migration VALUES (7, '2026-12-31 23:10:07.895227+00', NULL);
INSERT INTO ferryman.migration VALUES (8, '2026-12-31 23:10:07.895227+00', NULL);
INSERT INTO ferryman.migration VALUES (9, '2026-12-31 23:10:07.895227+00', NULL);
INSERT INTO ferryman.migration VALUES (10, '2026-12-31 23:10:07.895227+00', NULL);
INSERT INTO ferryman.migration VALUES (11, '2026-12-31 23:10:07.895227+00', NULL);
INSERT INTO ferryman.migration VALUES (12, '2026-12-31 23:10:07.895227+00', NULL);
INSERT INTO ferryman.migration VALUES (13, '2026-12-31 23:10:07.895227+00', NULL);
INSERT INTO ferryman.migration VALUES (14, '2026-12-31 23:10:07.895227+00', NULL);
INSERT INTO ferryman.migration VALUES (15, '2026-12-31 23:10:07.895227+00', NULL);
INSERT INTO ferryman.migration VALUES (16, '2026-12-31 23:10:07.895227+00', NULL);
INSERT INTO ferryman.migration VALUES (17, '2026-12-31 23:10:07.895227+00', NULL);
INSERT INTO ferryman.migration VALUES (18, '2026-12-31 23:10:07.895227+00', '1187a3d1d9212f1e40c6a53f4096e07cf8adb02f134ae73ff3003af5933d2d7b');


INSERT INTO ferryman.outgoing_batch_duplicate_default VALUES (65, 2, 1, 3, 1, 3, '{1,3}', '{1,3}', '{-631133447,-631133447}', '{"2026-12-31 23:10:08.231615+00","2026-12-31 23:10:08.231615+00"}', '{1,1}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'duplicate', '2026-12-31 23:10:08.295247+00');


INSERT INTO ferryman.outgoing_cancelled_default VALUES (9, 9, 130, 347091042, '2026-12-31 23:10:08.243504+00', 'cancelled', NULL, NULL, '1', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'cancelled', '2026-12-31 23:10:08.322348+00');


INSERT INTO ferryman.outgoing_discarded_default VALUES (8, 8, 128, -1691086096, '2026-12-31 23:10:08.24297+00', 'discarded', NULL, NULL, '1', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1, '2026-12-31 23:10:08.315265+00', 'not mended yet', NULL, '[{"at": "2026-12-31T23:10:08.318734+00:00", "event": "processing_failed", "detail": "not mended yet"}, {"at": "2026-12-31T23:10:08.563702+00:00", "by": "operator", "event": "discarded"}]', 'discarded', '2026-12-31 23:10:08.561852+00');


INSERT INTO ferryman.outgoing_sent_20261231_000000 VALUES (5, 16, 65, -631133447, '2026-12-31 23:10:08.231615+00', '1', NULL, NULL, NULL, '2026-12-31 23:10:08.304696+00', '\x7b226964223a317d', 'application/json', true, 'shop.items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, '2026-12-31 23:10:08.340081+00', NULL, NULL, NULL, 'sent', '2026-12-31 23:10:08.340081+00');


INSERT INTO ferryman.parked VALUES (7, 7, 128, 1425846360, '2026-12-31 23:10:08.241668+00', 'failed', NULL, NULL, '1', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1, '2026-12-31 23:10:08.315265+00', 'not mended yet', NULL, '[{"at": "2026-12-31T23:10:08.318416+00:00", "event": "processing_failed", "detail": "not mended yet"}]', 'serialize', 'processing_failed', NULL, NULL);
INSERT INTO ferryman.parked VALUES (13, 13, 256, 1425846360, '2026-12-31 23:10:08.245077+00', 'failed', NULL, NULL, NULL, NULL, '\x7b7d', NULL, NULL, 'in', NULL, NULL, NULL, 'failed', NULL, NULL, NULL, 0, 2, '2023-11-14 22:13:20+00', NULL, NULL, 1, '2026-12-31 23:10:08.359926+00', 'not mended yet', NULL, '[{"at": "2026-12-31T23:10:08.366547+00:00", "event": "processing_failed", "detail": "not mended yet"}]', 'deserialize', 'processing_failed', NULL, NULL);
INSERT INTO ferryman.parked VALUES (10, 17, 131, -1338004641, '2026-12-31 23:10:08.243946+00', 'refused', NULL, NULL, '1', '2026-12-31 23:10:08.328248+00', '\x7b7d', NULL, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 3, '2026-12-31 23:10:08.532376+00', 'refused', NULL, '[{"at": "2026-12-31T23:10:08.348216+00:00", "event": "send_failed", "detail": "refused"}, {"at": "2026-12-31T23:10:08.467976+00:00", "event": "send_failed", "detail": "refused"}, {"at": "2026-12-31T23:10:08.53304+00:00", "event": "send_failed", "detail": "refused"}]', 'publish', 'send_failed', NULL, NULL);
INSERT INTO ferryman.parked VALUES (18, 18, 128, 1425846360, '2026-12-31 23:10:08.577238+00', 'failed', NULL, NULL, NULL, '2026-12-31 23:10:08.577238+00', '\x7b7d', NULL, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'serialize', 'new', NULL, NULL);
INSERT INTO ferryman.parked VALUES (15, 15, 259, 888359311, '2026-12-31 23:10:08.245077+00', 'waiting', NULL, NULL, NULL, '2026-12-31 23:10:08.375315+00', '\x7b7d', NULL, NULL, 'in', NULL, NULL, NULL, 'waiting', NULL, NULL, NULL, 0, 4, '2023-11-14 22:13:20+00', NULL, NULL, NULL, '2026-12-31 23:10:08.375315+00', 'mended has no row with id = 1', NULL, NULL, 'deserialize', 'waiting', '2000-01-01 00:00:00+00', '{"match": {"id": 1}, "table": "mended", "timeout": 1000000000.0}');


INSERT INTO ferryman.reaction VALUES ('work', 'event', 'tests.upgrades.deployment.work', '', 0, 0, NULL, NULL, NULL);
INSERT INTO ferryman.reaction VALUES ('nap', 'flow', 'nap', '', 0, 0, 'b7954c80c543daba6b0adf82', 'sleep', NULL);


INSERT INTO ferryman.receipt VALUES ('f1f54910-1841-fc7e-8e62-4f01ed556b63', NULL, NULL, 11, '2026-12-31 23:10:08.359926+00');
INSERT INTO ferryman.receipt VALUES ('668255d0-7579-898c-ddcf-7c47de394aa5', NULL, NULL, 13, '2026-12-31 23:10:08.359926+00');
INSERT INTO ferryman.receipt VALUES ('9563e974-b03d-4d84-7f60-08f1321cafd3', NULL, NULL, 14, '2026-12-31 23:10:08.359926+00');
INSERT INTO ferryman.receipt VALUES ('9e11ea7b-a0ed-d975-66d4-4c5bf06a7a75', NULL, NULL, 15, '2026-12-31 23:10:08.375315+00');


INSERT INTO ferryman.source_state VALUES (1, '{id}', '{"tables": {"": {"key": ["id"], "chosen": null, "filter": null, "columns": {"id": {"type": "integer", "labels": [], "version": "725", "has_default": false}}, "members": [{"oid": 16385, "file": 16385, "name": "public.item", "attached_by": null}], "referred_by": []}}, "destination": ["main", "shop.items"], "installation": "16889 726"}');


INSERT INTO ferryman.stage VALUES ('serialize', NULL, '2026-12-31 23:10:08.224088+00', '2026-12-31 23:10:07.730543+00');
INSERT INTO ferryman.stage VALUES ('publish', NULL, '2026-12-31 23:10:08.224088+00', '2026-12-31 23:10:07.730543+00');
INSERT INTO ferryman.stage VALUES ('deserialize', NULL, '2026-12-31 23:10:08.230946+00', '2026-12-31 23:10:07.730543+00');


INSERT INTO ferryman.tally VALUES (65, 'duplicate', '2026-12-31 23:10:00+00', 2, 1, 3, 0.13136, 0);
INSERT INTO ferryman.tally VALUES (130, 'cancelled', '2026-12-31 23:10:00+00', 1, 9, 9, 0.079587, 0);
INSERT INTO ferryman.tally VALUES (65, 'sent', '2026-12-31 23:10:00+00', 1, 5, 5, 0.108466, 0);
INSERT INTO ferryman.tally VALUES (256, 'processed', '2026-12-31 23:10:00+00', 1, 11, 11, 0.117838, 0);
INSERT INTO ferryman.tally VALUES (256, 'duplicate', '2026-12-31 23:10:00+00', 1, 12, 12, 0.121782, 0);
INSERT INTO ferryman.tally VALUES (128, 'discarded', '2026-12-31 23:10:00+00', 1, 8, 8, 0.319878, 0);
INSERT INTO ferryman.tally VALUES (256, 'discarded', '2026-12-31 23:10:00+00', 1, 14, 14, 0.323788, 0);


INSERT INTO ferryman.to_deserialize VALUES (22, 22, 259, -2026393017, '2026-12-31 23:10:08.596044+00', 'new', NULL, NULL, NULL, NULL, '\x7b7d', NULL, NULL, 'in', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, 5, '2023-11-14 22:13:20+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL);


INSERT INTO ferryman.to_publish VALUES (19, 19, 128, -648712936, '2026-12-31 23:10:08.594086+00', 'ready', NULL, NULL, NULL, '2026-12-31 23:10:08.594086+00', '\x7b7d', NULL, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);


INSERT INTO ferryman.to_serialize VALUES (20, 20, 66, -95190526, '2026-12-31 23:10:08.59475+00', '2', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);


INSERT INTO public.effect VALUES ('message done');
INSERT INTO public.effect VALUES ('job done');
INSERT INTO public.effect VALUES ('run done');


INSERT INTO public.item VALUES (1);
INSERT INTO public.item VALUES (2);


SELECT pg_catalog.setval('ferryman.audit_id_seq', 2, true);


SELECT pg_catalog.setval('ferryman.capture_error_id_seq', 1, false);


SELECT pg_catalog.setval('ferryman.endpoint_id_seq', 4, true);


SELECT pg_catalog.setval('ferryman.event_id_seq', 1000000001, true);


SELECT pg_catalog.setval('ferryman.gap_id_seq', 1, false);


SELECT pg_catalog.setval('ferryman.job_number', 12, true);


SELECT pg_catalog.setval('ferryman.job_repeat_id_seq', 1, false);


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


ALTER TABLE ONLY ferryman.backfill_due
    ADD CONSTRAINT backfill_due_pkey PRIMARY KEY (endpoint, cause);


ALTER TABLE ONLY ferryman.capture_error
    ADD CONSTRAINT capture_error_pkey PRIMARY KEY (id);


ALTER TABLE ONLY ferryman.deployment
    ADD CONSTRAINT deployment_pkey PRIMARY KEY (only_row);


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


ALTER TABLE ONLY ferryman.gap
    ADD CONSTRAINT gap_pkey PRIMARY KEY (id);


ALTER TABLE ONLY ferryman.incoming_batch
    ADD CONSTRAINT incoming_batch_pkey PRIMARY KEY (last_id, status, finished_at);


ALTER TABLE ONLY ferryman.incoming_batch_duplicate
    ADD CONSTRAINT incoming_batch_duplicate_pkey PRIMARY KEY (last_id, status, finished_at);


ALTER TABLE ONLY ferryman.incoming_batch_duplicate_default
    ADD CONSTRAINT incoming_batch_duplicate_default_pkey PRIMARY KEY (last_id, status, finished_at);


ALTER TABLE ONLY ferryman.incoming_batch_processed
    ADD CONSTRAINT incoming_batch_processed_pkey PRIMARY KEY (last_id, status, finished_at);


ALTER TABLE ONLY ferryman.incoming_batch_processed_20261231_000000
    ADD CONSTRAINT incoming_batch_processed_20261231_000000_pkey PRIMARY KEY (last_id, status, finished_at);


ALTER TABLE ONLY ferryman.incoming_batch_processed_default
    ADD CONSTRAINT incoming_batch_processed_default_pkey PRIMARY KEY (last_id, status, finished_at);


ALTER TABLE ONLY ferryman.job_item
    ADD CONSTRAINT job_item_pkey PRIMARY KEY (job, step, "position");


ALTER TABLE ONLY ferryman.job_kept
    ADD CONSTRAINT job_kept_pkey PRIMARY KEY (job);


ALTER TABLE ONLY ferryman.job
    ADD CONSTRAINT job_pkey PRIMARY KEY (id);


ALTER TABLE ONLY ferryman.job_repeat
    ADD CONSTRAINT job_repeat_pkey PRIMARY KEY (id);


ALTER TABLE ONLY ferryman.job_step
    ADD CONSTRAINT job_step_pkey PRIMARY KEY (job, number);


ALTER TABLE ONLY ferryman.job_wait
    ADD CONSTRAINT job_wait_pkey PRIMARY KEY (job);


ALTER TABLE ONLY ferryman.known_column
    ADD CONSTRAINT known_column_pkey PRIMARY KEY (endpoint, digest);


ALTER TABLE ONLY ferryman.lane
    ADD CONSTRAINT lane_pkey PRIMARY KEY (stage, id);


ALTER TABLE ONLY ferryman.loaded
    ADD CONSTRAINT loaded_pkey PRIMARY KEY (endpoint, topic, partition);


ALTER TABLE ONLY ferryman.migration
    ADD CONSTRAINT migration_pkey PRIMARY KEY (version);


ALTER TABLE ONLY ferryman.mirror_layout
    ADD CONSTRAINT mirror_layout_pkey PRIMARY KEY (table_name, topic);


ALTER TABLE ONLY ferryman.outgoing_batch
    ADD CONSTRAINT outgoing_batch_pkey PRIMARY KEY (last_id, status, finished_at);


ALTER TABLE ONLY ferryman.outgoing_batch_cancelled
    ADD CONSTRAINT outgoing_batch_cancelled_pkey PRIMARY KEY (last_id, status, finished_at);


ALTER TABLE ONLY ferryman.outgoing_batch_cancelled_default
    ADD CONSTRAINT outgoing_batch_cancelled_default_pkey PRIMARY KEY (last_id, status, finished_at);


ALTER TABLE ONLY ferryman.outgoing_batch_duplicate
    ADD CONSTRAINT outgoing_batch_duplicate_pkey PRIMARY KEY (last_id, status, finished_at);


ALTER TABLE ONLY ferryman.outgoing_batch_duplicate_default
    ADD CONSTRAINT outgoing_batch_duplicate_default_pkey PRIMARY KEY (last_id, status, finished_at);


ALTER TABLE ONLY ferryman.outgoing_batch_sent
    ADD CONSTRAINT outgoing_batch_sent_pkey PRIMARY KEY (last_id, status, finished_at);


ALTER TABLE ONLY ferryman.outgoing_batch_sent_20261231_000000
    ADD CONSTRAINT outgoing_batch_sent_20261231_000000_pkey PRIMARY KEY (last_id, status, finished_at);


ALTER TABLE ONLY ferryman.outgoing_batch_sent_default
    ADD CONSTRAINT outgoing_batch_sent_default_pkey PRIMARY KEY (last_id, status, finished_at);


ALTER TABLE ferryman.parked
    ADD CONSTRAINT parked_check CHECK (((((((((((stage = 'serialize'::text) AND (status = 'delayed'::text)) OR ((stage = 'serialize'::text) AND (status = 'new'::text))) OR ((stage = 'serialize'::text) AND (status = 'waiting'::text))) OR ((stage = 'serialize'::text) AND (status = 'processing_failed'::text))) OR ((stage = 'publish'::text) AND (status = 'ready'::text))) OR ((stage = 'publish'::text) AND (status = 'send_failed'::text))) OR ((stage = 'deserialize'::text) AND (status = 'new'::text))) OR ((stage = 'deserialize'::text) AND (status = 'waiting'::text))) OR ((stage = 'deserialize'::text) AND (status = 'processing_failed'::text)))) NOT VALID;


ALTER TABLE ferryman.parked
    ADD CONSTRAINT parked_check5 CHECK (((status <> 'delayed'::text) OR ((due_at IS NOT NULL) AND ("position" IS NULL)))) NOT VALID;


ALTER TABLE ONLY ferryman.parked
    ADD CONSTRAINT parked_pkey PRIMARY KEY (id);


ALTER TABLE ONLY ferryman.pause
    ADD CONSTRAINT pause_pkey PRIMARY KEY (stage, target);


ALTER TABLE ONLY ferryman.queued_batch
    ADD CONSTRAINT queued_batch_pkey PRIMARY KEY (lane, stage, first_position);


ALTER TABLE ONLY ferryman.reaction
    ADD CONSTRAINT reaction_pkey PRIMARY KEY (event, kind, name);


ALTER TABLE ONLY ferryman.reading_gap
    ADD CONSTRAINT reading_gap_pkey PRIMARY KEY (consumer, until);


ALTER TABLE ONLY ferryman.receipt
    ADD CONSTRAINT receipt_pkey PRIMARY KEY (subject);


ALTER TABLE ONLY ferryman.recipient
    ADD CONSTRAINT recipient_pkey PRIMARY KEY (endpoint, key_digest);


ALTER TABLE ONLY ferryman.schedule
    ADD CONSTRAINT schedule_pkey PRIMARY KEY (name);


ALTER TABLE ONLY ferryman.seen_transaction
    ADD CONSTRAINT seen_transaction_pkey PRIMARY KEY (pid, virtual_xid);


ALTER TABLE ONLY ferryman.settings_mismatch
    ADD CONSTRAINT settings_mismatch_pkey PRIMARY KEY (endpoint);


ALTER TABLE ONLY ferryman.signal
    ADD CONSTRAINT signal_pkey PRIMARY KEY (id);


ALTER TABLE ONLY ferryman.source_state
    ADD CONSTRAINT source_state_pkey PRIMARY KEY (endpoint);


ALTER TABLE ONLY ferryman.stage
    ADD CONSTRAINT stage_pkey PRIMARY KEY (name);


ALTER TABLE ONLY ferryman.sweep
    ADD CONSTRAINT sweep_pkey PRIMARY KEY (name);


ALTER TABLE ONLY ferryman.tally_expired
    ADD CONSTRAINT tally_expired_pkey PRIMARY KEY (endpoint, status);


ALTER TABLE ONLY ferryman.tally
    ADD CONSTRAINT tally_pkey PRIMARY KEY (lane, status, minute);


ALTER TABLE ONLY ferryman.throttle
    ADD CONSTRAINT throttle_pkey PRIMARY KEY (broker);


ALTER TABLE ONLY ferryman.verify_work
    ADD CONSTRAINT verify_work_pkey PRIMARY KEY (job, round, side, bucket, id);


ALTER TABLE ONLY ferryman.worker
    ADD CONSTRAINT worker_pkey PRIMARY KEY (stage, pool, slot);


ALTER TABLE ONLY ferryman.worker
    ADD CONSTRAINT worker_token_key UNIQUE (token);


ALTER TABLE ONLY public.item
    ADD CONSTRAINT item_pkey PRIMARY KEY (id);


CREATE INDEX incoming_batch_int8range_idx ON ONLY ferryman.incoming_batch USING gist (int8range(first_id, last_id, '[]'::text));


CREATE INDEX incoming_batch_duplicate_int8range_idx ON ONLY ferryman.incoming_batch_duplicate USING gist (int8range(first_id, last_id, '[]'::text));


CREATE INDEX incoming_batch_duplicate_default_int8range_idx ON ferryman.incoming_batch_duplicate_default USING gist (int8range(first_id, last_id, '[]'::text));


CREATE INDEX incoming_batch_key_hash_idx ON ONLY ferryman.incoming_batch USING gin (key_hash) WITH (gin_pending_list_limit='256') WHERE (messages < 100);


CREATE INDEX incoming_batch_duplicate_key_hash_idx ON ONLY ferryman.incoming_batch_duplicate USING gin (key_hash) WITH (gin_pending_list_limit='256') WHERE (messages < 100);


CREATE INDEX incoming_batch_duplicate_default_key_hash_idx ON ferryman.incoming_batch_duplicate_default USING gin (key_hash) WITH (gin_pending_list_limit='256') WHERE (messages < 100);


CREATE INDEX incoming_batch_lane_idx ON ONLY ferryman.incoming_batch USING btree (lane) WHERE (messages >= 100);


CREATE INDEX incoming_batch_duplicate_lane_idx ON ONLY ferryman.incoming_batch_duplicate USING btree (lane) WHERE (messages >= 100);


CREATE INDEX incoming_batch_duplicate_default_lane_idx ON ferryman.incoming_batch_duplicate_default USING btree (lane) WHERE (messages >= 100);


CREATE INDEX incoming_batch_processed_int8range_idx ON ONLY ferryman.incoming_batch_processed USING gist (int8range(first_id, last_id, '[]'::text));


CREATE INDEX incoming_batch_processed_20261231_000000_int8range_idx ON ferryman.incoming_batch_processed_20261231_000000 USING gist (int8range(first_id, last_id, '[]'::text));


CREATE INDEX incoming_batch_processed_key_hash_idx ON ONLY ferryman.incoming_batch_processed USING gin (key_hash) WITH (gin_pending_list_limit='256') WHERE (messages < 100);


CREATE INDEX incoming_batch_processed_20261231_000000_key_hash_idx ON ferryman.incoming_batch_processed_20261231_000000 USING gin (key_hash) WITH (gin_pending_list_limit='256') WHERE (messages < 100);


CREATE INDEX incoming_batch_processed_lane_idx ON ONLY ferryman.incoming_batch_processed USING btree (lane) WHERE (messages >= 100);


CREATE INDEX incoming_batch_processed_20261231_000000_lane_idx ON ferryman.incoming_batch_processed_20261231_000000 USING btree (lane) WHERE (messages >= 100);


CREATE INDEX incoming_batch_processed_default_int8range_idx ON ferryman.incoming_batch_processed_default USING gist (int8range(first_id, last_id, '[]'::text));


CREATE INDEX incoming_batch_processed_default_key_hash_idx ON ferryman.incoming_batch_processed_default USING gin (key_hash) WITH (gin_pending_list_limit='256') WHERE (messages < 100);


CREATE INDEX incoming_batch_processed_default_lane_idx ON ferryman.incoming_batch_processed_default USING btree (lane) WHERE (messages >= 100);


CREATE INDEX incoming_history_id_idx ON ONLY ferryman.incoming_history USING btree (id);


CREATE INDEX incoming_discarded_id_idx ON ONLY ferryman.incoming_discarded USING btree (id);


CREATE INDEX incoming_discarded_default_id_idx ON ferryman.incoming_discarded_default USING btree (id);


CREATE INDEX incoming_history_key_hash_idx ON ONLY ferryman.incoming_history USING btree (key_hash);


CREATE INDEX incoming_discarded_key_hash_idx ON ONLY ferryman.incoming_discarded USING btree (key_hash);


CREATE INDEX incoming_discarded_default_key_hash_idx ON ferryman.incoming_discarded_default USING btree (key_hash);


CREATE INDEX incoming_duplicate_id_idx ON ONLY ferryman.incoming_duplicate USING btree (id);


CREATE INDEX incoming_duplicate_default_id_idx ON ferryman.incoming_duplicate_default USING btree (id);


CREATE INDEX incoming_duplicate_key_hash_idx ON ONLY ferryman.incoming_duplicate USING btree (key_hash);


CREATE INDEX incoming_duplicate_default_key_hash_idx ON ferryman.incoming_duplicate_default USING btree (key_hash);


CREATE INDEX incoming_processed_20261231_000000_correlation_id_idx ON ferryman.incoming_processed_20261231_000000 USING hash (correlation_id) WHERE (correlation_id IS NOT NULL);


CREATE INDEX incoming_processed_id_idx ON ONLY ferryman.incoming_processed USING btree (id);


CREATE INDEX incoming_processed_20261231_000000_id_idx ON ferryman.incoming_processed_20261231_000000 USING btree (id);


CREATE INDEX incoming_processed_key_hash_idx ON ONLY ferryman.incoming_processed USING btree (key_hash);


CREATE INDEX incoming_processed_20261231_000000_key_hash_idx ON ferryman.incoming_processed_20261231_000000 USING btree (key_hash);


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


CREATE INDEX job_repeat_job_idx ON ferryman.job_repeat USING btree (job);


CREATE INDEX job_step_job_name_idx ON ferryman.job_step USING btree (job, name) WHERE (name IS NOT NULL);


CREATE INDEX job_wait_job_idx ON ferryman.job_wait USING btree (job) WHERE fresh;


CREATE INDEX job_wait_subject_idx ON ferryman.job_wait USING btree (subject);


CREATE INDEX outgoing_batch_int8range_idx ON ONLY ferryman.outgoing_batch USING gist (int8range(first_id, last_id, '[]'::text));


CREATE INDEX outgoing_batch_cancelled_int8range_idx ON ONLY ferryman.outgoing_batch_cancelled USING gist (int8range(first_id, last_id, '[]'::text));


CREATE INDEX outgoing_batch_cancelled_default_int8range_idx ON ferryman.outgoing_batch_cancelled_default USING gist (int8range(first_id, last_id, '[]'::text));


CREATE INDEX outgoing_batch_key_hash_idx ON ONLY ferryman.outgoing_batch USING gin (key_hash) WITH (gin_pending_list_limit='256') WHERE (messages < 100);


CREATE INDEX outgoing_batch_cancelled_key_hash_idx ON ONLY ferryman.outgoing_batch_cancelled USING gin (key_hash) WITH (gin_pending_list_limit='256') WHERE (messages < 100);


CREATE INDEX outgoing_batch_cancelled_default_key_hash_idx ON ferryman.outgoing_batch_cancelled_default USING gin (key_hash) WITH (gin_pending_list_limit='256') WHERE (messages < 100);


CREATE INDEX outgoing_batch_lane_idx ON ONLY ferryman.outgoing_batch USING btree (lane) WHERE (messages >= 100);


CREATE INDEX outgoing_batch_cancelled_lane_idx ON ONLY ferryman.outgoing_batch_cancelled USING btree (lane) WHERE (messages >= 100);


CREATE INDEX outgoing_batch_cancelled_default_lane_idx ON ferryman.outgoing_batch_cancelled_default USING btree (lane) WHERE (messages >= 100);


CREATE INDEX outgoing_batch_duplicate_int8range_idx ON ONLY ferryman.outgoing_batch_duplicate USING gist (int8range(first_id, last_id, '[]'::text));


CREATE INDEX outgoing_batch_duplicate_default_int8range_idx ON ferryman.outgoing_batch_duplicate_default USING gist (int8range(first_id, last_id, '[]'::text));


CREATE INDEX outgoing_batch_duplicate_key_hash_idx ON ONLY ferryman.outgoing_batch_duplicate USING gin (key_hash) WITH (gin_pending_list_limit='256') WHERE (messages < 100);


CREATE INDEX outgoing_batch_duplicate_default_key_hash_idx ON ferryman.outgoing_batch_duplicate_default USING gin (key_hash) WITH (gin_pending_list_limit='256') WHERE (messages < 100);


CREATE INDEX outgoing_batch_duplicate_lane_idx ON ONLY ferryman.outgoing_batch_duplicate USING btree (lane) WHERE (messages >= 100);


CREATE INDEX outgoing_batch_duplicate_default_lane_idx ON ferryman.outgoing_batch_duplicate_default USING btree (lane) WHERE (messages >= 100);


CREATE INDEX outgoing_batch_sent_int8range_idx ON ONLY ferryman.outgoing_batch_sent USING gist (int8range(first_id, last_id, '[]'::text));


CREATE INDEX outgoing_batch_sent_20261231_000000_int8range_idx ON ferryman.outgoing_batch_sent_20261231_000000 USING gist (int8range(first_id, last_id, '[]'::text));


CREATE INDEX outgoing_batch_sent_key_hash_idx ON ONLY ferryman.outgoing_batch_sent USING gin (key_hash) WITH (gin_pending_list_limit='256') WHERE (messages < 100);


CREATE INDEX outgoing_batch_sent_20261231_000000_key_hash_idx ON ferryman.outgoing_batch_sent_20261231_000000 USING gin (key_hash) WITH (gin_pending_list_limit='256') WHERE (messages < 100);


CREATE INDEX outgoing_batch_sent_lane_idx ON ONLY ferryman.outgoing_batch_sent USING btree (lane) WHERE (messages >= 100);


CREATE INDEX outgoing_batch_sent_20261231_000000_lane_idx ON ferryman.outgoing_batch_sent_20261231_000000 USING btree (lane) WHERE (messages >= 100);


CREATE INDEX outgoing_batch_sent_default_int8range_idx ON ferryman.outgoing_batch_sent_default USING gist (int8range(first_id, last_id, '[]'::text));


CREATE INDEX outgoing_batch_sent_default_key_hash_idx ON ferryman.outgoing_batch_sent_default USING gin (key_hash) WITH (gin_pending_list_limit='256') WHERE (messages < 100);


CREATE INDEX outgoing_batch_sent_default_lane_idx ON ferryman.outgoing_batch_sent_default USING btree (lane) WHERE (messages >= 100);


CREATE INDEX outgoing_history_id_idx ON ONLY ferryman.outgoing_history USING btree (id);


CREATE INDEX outgoing_cancelled_id_idx ON ONLY ferryman.outgoing_cancelled USING btree (id);


CREATE INDEX outgoing_cancelled_default_id_idx ON ferryman.outgoing_cancelled_default USING btree (id);


CREATE INDEX outgoing_history_key_hash_idx ON ONLY ferryman.outgoing_history USING btree (key_hash);


CREATE INDEX outgoing_cancelled_key_hash_idx ON ONLY ferryman.outgoing_cancelled USING btree (key_hash);


CREATE INDEX outgoing_cancelled_default_key_hash_idx ON ferryman.outgoing_cancelled_default USING btree (key_hash);


CREATE INDEX outgoing_discarded_id_idx ON ONLY ferryman.outgoing_discarded USING btree (id);


CREATE INDEX outgoing_discarded_default_id_idx ON ferryman.outgoing_discarded_default USING btree (id);


CREATE INDEX outgoing_discarded_key_hash_idx ON ONLY ferryman.outgoing_discarded USING btree (key_hash);


CREATE INDEX outgoing_discarded_default_key_hash_idx ON ferryman.outgoing_discarded_default USING btree (key_hash);


CREATE INDEX outgoing_duplicate_id_idx ON ONLY ferryman.outgoing_duplicate USING btree (id);


CREATE INDEX outgoing_duplicate_default_id_idx ON ferryman.outgoing_duplicate_default USING btree (id);


CREATE INDEX outgoing_duplicate_key_hash_idx ON ONLY ferryman.outgoing_duplicate USING btree (key_hash);


CREATE INDEX outgoing_duplicate_default_key_hash_idx ON ferryman.outgoing_duplicate_default USING btree (key_hash);


CREATE INDEX outgoing_sent_20261231_000000_correlation_id_idx ON ferryman.outgoing_sent_20261231_000000 USING hash (correlation_id) WHERE (correlation_id IS NOT NULL);


CREATE INDEX outgoing_sent_id_idx ON ONLY ferryman.outgoing_sent USING btree (id);


CREATE INDEX outgoing_sent_20261231_000000_id_idx ON ferryman.outgoing_sent_20261231_000000 USING btree (id);


CREATE INDEX outgoing_sent_key_hash_idx ON ONLY ferryman.outgoing_sent USING btree (key_hash);


CREATE INDEX outgoing_sent_20261231_000000_key_hash_idx ON ferryman.outgoing_sent_20261231_000000 USING btree (key_hash);


CREATE INDEX outgoing_sent_default_id_idx ON ferryman.outgoing_sent_default USING btree (id);


CREATE INDEX outgoing_sent_default_key_hash_idx ON ferryman.outgoing_sent_default USING btree (key_hash);


CREATE INDEX parked_key_hash_due_at_idx ON ferryman.parked USING btree (key_hash, due_at) WHERE (status = 'delayed'::text);


CREATE INDEX parked_lane_due_at_id_idx ON ferryman.parked USING btree (lane, due_at, id) WHERE (status = 'delayed'::text);


CREATE INDEX parked_lane_stage_due_at_idx ON ferryman.parked USING btree (lane, stage, due_at) WHERE (due_at IS NOT NULL);


CREATE INDEX parked_lane_stage_key_hash_idx ON ferryman.parked USING btree (lane, stage, key_hash) WHERE ("position" IS NOT NULL);


CREATE UNIQUE INDEX run_key ON ferryman.job USING btree (key) WHERE ((kind = 'flow'::text) AND (key IS NOT NULL));


CREATE INDEX signal_at_idx ON ferryman.signal USING btree (at) WHERE (NOT fresh);


CREATE INDEX signal_id_idx ON ferryman.signal USING btree (id) WHERE fresh;


CREATE INDEX signal_subject_id_idx ON ferryman.signal USING btree (subject, id);


CREATE INDEX tally_minute_idx ON ferryman.tally USING btree (minute);


CREATE INDEX to_deserialize_lane_position_idx ON ferryman.to_deserialize USING btree (lane, "position");


CREATE INDEX to_publish_lane_position_idx ON ferryman.to_publish USING btree (lane, "position");


CREATE INDEX to_serialize_key_hash_idx ON ferryman.to_serialize USING btree (key_hash) WHERE ((data IS NOT NULL) OR (ready_at IS NOT NULL));


CREATE INDEX to_serialize_lane_position_idx ON ferryman.to_serialize USING btree (lane, "position");


ALTER INDEX ferryman.incoming_batch_duplicate_int8range_idx ATTACH PARTITION ferryman.incoming_batch_duplicate_default_int8range_idx;


ALTER INDEX ferryman.incoming_batch_duplicate_key_hash_idx ATTACH PARTITION ferryman.incoming_batch_duplicate_default_key_hash_idx;


ALTER INDEX ferryman.incoming_batch_duplicate_lane_idx ATTACH PARTITION ferryman.incoming_batch_duplicate_default_lane_idx;


ALTER INDEX ferryman.incoming_batch_duplicate_pkey ATTACH PARTITION ferryman.incoming_batch_duplicate_default_pkey;


ALTER INDEX ferryman.incoming_batch_int8range_idx ATTACH PARTITION ferryman.incoming_batch_duplicate_int8range_idx;


ALTER INDEX ferryman.incoming_batch_key_hash_idx ATTACH PARTITION ferryman.incoming_batch_duplicate_key_hash_idx;


ALTER INDEX ferryman.incoming_batch_lane_idx ATTACH PARTITION ferryman.incoming_batch_duplicate_lane_idx;


ALTER INDEX ferryman.incoming_batch_pkey ATTACH PARTITION ferryman.incoming_batch_duplicate_pkey;


ALTER INDEX ferryman.incoming_batch_processed_int8range_idx ATTACH PARTITION ferryman.incoming_batch_processed_20261231_000000_int8range_idx;


ALTER INDEX ferryman.incoming_batch_processed_key_hash_idx ATTACH PARTITION ferryman.incoming_batch_processed_20261231_000000_key_hash_idx;


ALTER INDEX ferryman.incoming_batch_processed_lane_idx ATTACH PARTITION ferryman.incoming_batch_processed_20261231_000000_lane_idx;


ALTER INDEX ferryman.incoming_batch_processed_pkey ATTACH PARTITION ferryman.incoming_batch_processed_20261231_000000_pkey;


ALTER INDEX ferryman.incoming_batch_processed_int8range_idx ATTACH PARTITION ferryman.incoming_batch_processed_default_int8range_idx;


ALTER INDEX ferryman.incoming_batch_processed_key_hash_idx ATTACH PARTITION ferryman.incoming_batch_processed_default_key_hash_idx;


ALTER INDEX ferryman.incoming_batch_processed_lane_idx ATTACH PARTITION ferryman.incoming_batch_processed_default_lane_idx;


ALTER INDEX ferryman.incoming_batch_processed_pkey ATTACH PARTITION ferryman.incoming_batch_processed_default_pkey;


ALTER INDEX ferryman.incoming_batch_int8range_idx ATTACH PARTITION ferryman.incoming_batch_processed_int8range_idx;


ALTER INDEX ferryman.incoming_batch_key_hash_idx ATTACH PARTITION ferryman.incoming_batch_processed_key_hash_idx;


ALTER INDEX ferryman.incoming_batch_lane_idx ATTACH PARTITION ferryman.incoming_batch_processed_lane_idx;


ALTER INDEX ferryman.incoming_batch_pkey ATTACH PARTITION ferryman.incoming_batch_processed_pkey;


ALTER INDEX ferryman.incoming_discarded_id_idx ATTACH PARTITION ferryman.incoming_discarded_default_id_idx;


ALTER INDEX ferryman.incoming_discarded_key_hash_idx ATTACH PARTITION ferryman.incoming_discarded_default_key_hash_idx;


ALTER INDEX ferryman.incoming_history_id_idx ATTACH PARTITION ferryman.incoming_discarded_id_idx;


ALTER INDEX ferryman.incoming_history_key_hash_idx ATTACH PARTITION ferryman.incoming_discarded_key_hash_idx;


ALTER INDEX ferryman.incoming_duplicate_id_idx ATTACH PARTITION ferryman.incoming_duplicate_default_id_idx;


ALTER INDEX ferryman.incoming_duplicate_key_hash_idx ATTACH PARTITION ferryman.incoming_duplicate_default_key_hash_idx;


ALTER INDEX ferryman.incoming_history_id_idx ATTACH PARTITION ferryman.incoming_duplicate_id_idx;


ALTER INDEX ferryman.incoming_history_key_hash_idx ATTACH PARTITION ferryman.incoming_duplicate_key_hash_idx;


ALTER INDEX ferryman.incoming_processed_id_idx ATTACH PARTITION ferryman.incoming_processed_20261231_000000_id_idx;


ALTER INDEX ferryman.incoming_processed_key_hash_idx ATTACH PARTITION ferryman.incoming_processed_20261231_000000_key_hash_idx;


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


ALTER INDEX ferryman.outgoing_batch_cancelled_int8range_idx ATTACH PARTITION ferryman.outgoing_batch_cancelled_default_int8range_idx;


ALTER INDEX ferryman.outgoing_batch_cancelled_key_hash_idx ATTACH PARTITION ferryman.outgoing_batch_cancelled_default_key_hash_idx;


ALTER INDEX ferryman.outgoing_batch_cancelled_lane_idx ATTACH PARTITION ferryman.outgoing_batch_cancelled_default_lane_idx;


ALTER INDEX ferryman.outgoing_batch_cancelled_pkey ATTACH PARTITION ferryman.outgoing_batch_cancelled_default_pkey;


ALTER INDEX ferryman.outgoing_batch_int8range_idx ATTACH PARTITION ferryman.outgoing_batch_cancelled_int8range_idx;


ALTER INDEX ferryman.outgoing_batch_key_hash_idx ATTACH PARTITION ferryman.outgoing_batch_cancelled_key_hash_idx;


ALTER INDEX ferryman.outgoing_batch_lane_idx ATTACH PARTITION ferryman.outgoing_batch_cancelled_lane_idx;


ALTER INDEX ferryman.outgoing_batch_pkey ATTACH PARTITION ferryman.outgoing_batch_cancelled_pkey;


ALTER INDEX ferryman.outgoing_batch_duplicate_int8range_idx ATTACH PARTITION ferryman.outgoing_batch_duplicate_default_int8range_idx;


ALTER INDEX ferryman.outgoing_batch_duplicate_key_hash_idx ATTACH PARTITION ferryman.outgoing_batch_duplicate_default_key_hash_idx;


ALTER INDEX ferryman.outgoing_batch_duplicate_lane_idx ATTACH PARTITION ferryman.outgoing_batch_duplicate_default_lane_idx;


ALTER INDEX ferryman.outgoing_batch_duplicate_pkey ATTACH PARTITION ferryman.outgoing_batch_duplicate_default_pkey;


ALTER INDEX ferryman.outgoing_batch_int8range_idx ATTACH PARTITION ferryman.outgoing_batch_duplicate_int8range_idx;


ALTER INDEX ferryman.outgoing_batch_key_hash_idx ATTACH PARTITION ferryman.outgoing_batch_duplicate_key_hash_idx;


ALTER INDEX ferryman.outgoing_batch_lane_idx ATTACH PARTITION ferryman.outgoing_batch_duplicate_lane_idx;


ALTER INDEX ferryman.outgoing_batch_pkey ATTACH PARTITION ferryman.outgoing_batch_duplicate_pkey;


ALTER INDEX ferryman.outgoing_batch_sent_int8range_idx ATTACH PARTITION ferryman.outgoing_batch_sent_20261231_000000_int8range_idx;


ALTER INDEX ferryman.outgoing_batch_sent_key_hash_idx ATTACH PARTITION ferryman.outgoing_batch_sent_20261231_000000_key_hash_idx;


ALTER INDEX ferryman.outgoing_batch_sent_lane_idx ATTACH PARTITION ferryman.outgoing_batch_sent_20261231_000000_lane_idx;


ALTER INDEX ferryman.outgoing_batch_sent_pkey ATTACH PARTITION ferryman.outgoing_batch_sent_20261231_000000_pkey;


ALTER INDEX ferryman.outgoing_batch_sent_int8range_idx ATTACH PARTITION ferryman.outgoing_batch_sent_default_int8range_idx;


ALTER INDEX ferryman.outgoing_batch_sent_key_hash_idx ATTACH PARTITION ferryman.outgoing_batch_sent_default_key_hash_idx;


ALTER INDEX ferryman.outgoing_batch_sent_lane_idx ATTACH PARTITION ferryman.outgoing_batch_sent_default_lane_idx;


ALTER INDEX ferryman.outgoing_batch_sent_pkey ATTACH PARTITION ferryman.outgoing_batch_sent_default_pkey;


ALTER INDEX ferryman.outgoing_batch_int8range_idx ATTACH PARTITION ferryman.outgoing_batch_sent_int8range_idx;


ALTER INDEX ferryman.outgoing_batch_key_hash_idx ATTACH PARTITION ferryman.outgoing_batch_sent_key_hash_idx;


ALTER INDEX ferryman.outgoing_batch_lane_idx ATTACH PARTITION ferryman.outgoing_batch_sent_lane_idx;


ALTER INDEX ferryman.outgoing_batch_pkey ATTACH PARTITION ferryman.outgoing_batch_sent_pkey;


ALTER INDEX ferryman.outgoing_cancelled_id_idx ATTACH PARTITION ferryman.outgoing_cancelled_default_id_idx;


ALTER INDEX ferryman.outgoing_cancelled_key_hash_idx ATTACH PARTITION ferryman.outgoing_cancelled_default_key_hash_idx;


ALTER INDEX ferryman.outgoing_history_id_idx ATTACH PARTITION ferryman.outgoing_cancelled_id_idx;


ALTER INDEX ferryman.outgoing_history_key_hash_idx ATTACH PARTITION ferryman.outgoing_cancelled_key_hash_idx;


ALTER INDEX ferryman.outgoing_discarded_id_idx ATTACH PARTITION ferryman.outgoing_discarded_default_id_idx;


ALTER INDEX ferryman.outgoing_discarded_key_hash_idx ATTACH PARTITION ferryman.outgoing_discarded_default_key_hash_idx;


ALTER INDEX ferryman.outgoing_history_id_idx ATTACH PARTITION ferryman.outgoing_discarded_id_idx;


ALTER INDEX ferryman.outgoing_history_key_hash_idx ATTACH PARTITION ferryman.outgoing_discarded_key_hash_idx;


ALTER INDEX ferryman.outgoing_duplicate_id_idx ATTACH PARTITION ferryman.outgoing_duplicate_default_id_idx;


ALTER INDEX ferryman.outgoing_duplicate_key_hash_idx ATTACH PARTITION ferryman.outgoing_duplicate_default_key_hash_idx;


ALTER INDEX ferryman.outgoing_history_id_idx ATTACH PARTITION ferryman.outgoing_duplicate_id_idx;


ALTER INDEX ferryman.outgoing_history_key_hash_idx ATTACH PARTITION ferryman.outgoing_duplicate_key_hash_idx;


ALTER INDEX ferryman.outgoing_sent_id_idx ATTACH PARTITION ferryman.outgoing_sent_20261231_000000_id_idx;


ALTER INDEX ferryman.outgoing_sent_key_hash_idx ATTACH PARTITION ferryman.outgoing_sent_20261231_000000_key_hash_idx;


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


ALTER TABLE ONLY ferryman.backfill_due
    ADD CONSTRAINT backfill_due_endpoint_fkey FOREIGN KEY (endpoint) REFERENCES ferryman.endpoint(id);


ALTER TABLE ONLY ferryman.gap
    ADD CONSTRAINT gap_endpoint_fkey FOREIGN KEY (endpoint) REFERENCES ferryman.endpoint(id);


ALTER TABLE ONLY ferryman.lane
    ADD CONSTRAINT lane_endpoint_fkey FOREIGN KEY (endpoint) REFERENCES ferryman.endpoint(id);


ALTER TABLE ONLY ferryman.loaded
    ADD CONSTRAINT loaded_endpoint_fkey FOREIGN KEY (endpoint) REFERENCES ferryman.endpoint(id);


ALTER TABLE ONLY ferryman.settings_mismatch
    ADD CONSTRAINT settings_mismatch_endpoint_fkey FOREIGN KEY (endpoint) REFERENCES ferryman.endpoint(id);


ALTER TABLE ONLY ferryman.source_state
    ADD CONSTRAINT source_state_endpoint_fkey FOREIGN KEY (endpoint) REFERENCES ferryman.endpoint(id);


REVOKE ALL ON FUNCTION ferryman.capture_1_0() FROM PUBLIC;


REVOKE ALL ON FUNCTION ferryman.key_1(text) FROM PUBLIC;


REVOKE ALL ON FUNCTION ferryman.register(producer text, messages json, OUT id bigint, OUT refusal text) FROM PUBLIC;


REVOKE ALL ON FUNCTION ferryman.signal_replies(correlation_ids text[], payloads text[]) FROM PUBLIC;


REVOKE ALL ON FUNCTION ferryman.start_event(event_name text, event_params json) FROM PUBLIC;
