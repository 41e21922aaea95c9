-- A transaction has its xid before it takes a number. Lanes rely on that to know who may still commit below their cursor.
create or replace function ferryman.next_number() returns bigint language sql as $$
    select case when pg_current_xact_id() is not null then nextval('ferryman.message_number') end
$$;

-- Each endpoint has a range of lane ids. The planner puts the bodies of these functions in place of their calls.
create or replace function ferryman.first_lane(endpoint integer) returns integer
language sql immutable parallel safe as $$ select endpoint * {lanes_per_endpoint} $$;

create or replace function ferryman.last_lane(endpoint integer) returns integer
language sql immutable parallel safe as $$ select (endpoint + 1) * {lanes_per_endpoint} - 1 $$;

create or replace function ferryman.endpoint_of(lane integer) returns integer
language sql immutable parallel safe as $$ select lane / {lanes_per_endpoint} $$;

create or replace function ferryman.lane_of(endpoint integer, lanes integer, key_hash integer) returns integer
language sql immutable as $$
    select endpoint * {lanes_per_endpoint} + (key_hash & 2147483647) % lanes
$$;

create or replace function ferryman.noted(journal jsonb, event text, detail text, who text default null) returns jsonb
language sql as $$
    select coalesce(journal, '[]') || jsonb_strip_nulls(
        jsonb_build_object('at', clock_timestamp(), 'event', event, 'detail', detail, 'by', who))
$$;

-- The targets whose pauses apply to a producer, a consumer or a pool. The planner puts the body in place of a call.
create or replace function ferryman.pause_targets(kind text, name text, broker text) returns text[]
language sql immutable parallel safe as $$ select array['*', 'broker:' || broker, kind || ':' || name] $$;

create or replace view ferryman.paused as
select e.id as endpoint, p.*
from ferryman.pause p join ferryman.endpoint e
    on p.target = any (ferryman.pause_targets(e.kind, e.name, e.broker))
    and (e.kind = 'consumer') = (p.stage in ('load', 'deserialize'));

create or replace view ferryman.queued as
select 'serialize' as stage, case when ready_at is null then 'new' else 'ready' end as status, *
from ferryman.to_serialize
union all select 'publish', 'ready', * from ferryman.to_publish
union all select 'deserialize', 'new', * from ferryman.to_deserialize
union all select stage, case stage when 'publish' then 'ready' else 'new' end, {columns} from ferryman.queued_in_batch;

-- Finds a lane's row for the statement that calls it. The row is updated twice for each batch, and while any transaction
-- stays open all its old versions remain. An index lists them oldest first, so this reads the index backwards.
-- A statement that has had to wait for another's update of the row misses it, and must ask again.
create or replace function ferryman.lane_row(stage text, lane integer) returns tid
language plpgsql stable set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set jit = off
set plan_cache_mode = force_generic_plan as $$
#variable_conflict use_variable
begin
    -- With `l.id = lane` the planner would drop the order as pointless.
    return (select l.ctid from ferryman.lane l where l.stage = stage and l.id between lane and lane order by l.id desc limit 1);
end $$;

-- The same for all the lanes of a stage.
create or replace function ferryman.lane_rows(stage text) returns tid[]
language plpgsql stable set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set jit = off
set plan_cache_mode = force_generic_plan as $$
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

-- What dispatchers and workers ask of a lane.
create or replace view ferryman.lane_state as
select l.stage, l.id, l.served_at, l.endpoint, e.name, e.latest,
    l.holder is null
        or not exists (select from ferryman.worker w where w.token = l.holder and w.expires_at > now() offset 0) as free,
    l.rest_until <= now() and not exists (
        select from ferryman.pause p
        where p.stage = l.stage and p.target = any (ferryman.pause_targets(e.kind, e.name, e.broker)) offset 0
    ) as open,
    case l.stage
        when 'serialize' then (select min(position) from ferryman.to_serialize where lane = l.id and position > l.cursor)
        when 'publish' then (select min(position) from ferryman.to_publish where lane = l.id and position > l.cursor)
        else (select min(position) from ferryman.to_deserialize where lane = l.id and position > l.cursor)
    end is not null
    or exists (
        select from ferryman.queued_batch b where b.lane = l.id and b.stage = l.stage and b.first_position > l.cursor offset 0)
    or l.watched <> '{}' and exists (select from unnest(l.watched) x where pg_visible_in_snapshot(x, pg_current_snapshot()))
    or exists (select from ferryman.parked p where p.lane = l.id and p.stage = l.stage and p.due_at <= now() offset 0)
    or (l.doubt_due_at <= now()) is true
    as has_work,
    -- Since when the first message that dedupe has not seen has waited.
    case when l.fold_after <= now() then least(
        case l.stage
            when 'serialize' then (
                select coalesce(ready_at, registered_at) from ferryman.to_serialize
                where lane = l.id and position > greatest(l.cursor, l.folded_to) order by position limit 1)
            when 'publish' then (
                select ready_at from ferryman.to_publish
                where lane = l.id and position > greatest(l.cursor, l.folded_to) order by position limit 1)
            else (
                select coalesce(ready_at, registered_at) from ferryman.to_deserialize
                where lane = l.id and position > greatest(l.cursor, l.folded_to) order by position limit 1)
        end,
        (select coalesce(b.ready_at[1], b.registered_at[1]) from ferryman.queued_batch b
        where b.lane = l.id and b.stage = l.stage and b.first_position > greatest(l.cursor, l.folded_to)
        order by b.first_position limit 1)
    ) end as unfolded_since,
    case when not e.retired then e.fingerprint end as fingerprint,
    -- More workers would only split a light load into more and smaller batches. A reservation lapses unless it is renewed.
    case when l.served_at between now() - interval '0.1 seconds' and clock_timestamp() then l.reserved_for end as reserved_for,
    l.ctid as row_id
from ferryman.lane l join ferryman.endpoint e on e.id = l.endpoint;

-- Whether a worker's settings for an endpoint are the migrated ones. `endpoints.fingerprints_agree` explains the prefixes.
create or replace function ferryman.fingerprints_agree(one text, other text) returns boolean language sql immutable as $$
    select starts_with(one, other) or starts_with(other, one)
$$;

-- Takes the lease on a lane that has work or, given `stalled_for`, on one whose states dedupe has left unseen that long.
-- `fingerprints` maps the endpoints that the worker may serve to the fingerprints of its settings.
--
-- `groups` maps some of them to a group. If the lane has a light load, other such lanes of its group are taken with it,
-- until they have one batch's worth between them. With `reserve`, other workers then leave those lanes to this one.
--
-- It tries the lanes `among` in order, and passes over those served after `served_by`. With no `among` it looks at
-- every lane, the longest unserved first. It returns a row for each lane taken, and then one with the lanes that still
-- wait, so that a worker need not look at thousands for each batch. If it takes none, it returns no rows at all.
-- It is a function so that its plans are kept: planning costs more than running them.
create or replace function ferryman.take_lanes(
    stage text, fingerprints jsonb, token text, groups jsonb, reserve boolean,
    stalled_for interval, among integer[], served_by timestamptz, suspects integer
) returns table (
    lane ferryman.lane, name text, has_due boolean, has_parked boolean, horizon bigint, waiting integer[], waiting_names text[]
) language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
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
    room bigint := {batch_rows};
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
        exit when taken_group is not null and n > {lanes_per_endpoint};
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

-- Saves a holder's progress, and returns whether the lane is still its own. With `release`, it frees the lane.
-- Given a `fingerprint`, the endpoint must still have those settings.
create or replace function ferryman.save_lane(
    stage text, lane integer, token text, fingerprint text, release boolean, cursor bigint, watched xid8[], floors bigint[],
    folded_to bigint, suspects integer, suspect bigint, suspect_runs integer, verdict text
) returns boolean language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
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

-- Ends a backend, and returns false if the current role may not.
create or replace function ferryman.try_to_terminate(pid integer) returns boolean language plpgsql as $$
begin
    perform pg_terminate_backend(pid);
    return true;
exception when insufficient_privilege then
    return false;
end $$;

-- The same as the role that logged in. A backend belongs to its login, and a role that the login has SET is no member of it.
create or replace function ferryman.try_to_terminate_as_login(pid integer) returns boolean
language plpgsql set role = 'none' as $$
begin
    perform pg_terminate_backend(pid);
    return true;
exception when insufficient_privilege then
    return false;
end $$;

-- A worker whose lease has run out may be frozen inside a transaction, with its locks. End that transaction.
-- One that cannot be ended must not stop the dispatcher. `status` reports it.
create or replace function ferryman.reap() returns void language plpgsql as $$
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

-- Dates a row to just before the range that a default partition's constraint `fence` refuses. See partitions.py.
create or replace function ferryman.date_before_fence() returns trigger language plpgsql as $$
begin
    new.finished_at := tg_argv[0]::timestamptz;
    return new;
end $$;

-- Records that the stages' dispatcher runs, clears up after dead workers, and returns whether any lane may have work.
-- It is a function so that its plans are kept: most ticks find nothing, and should cost next to nothing.
-- `standing` is the `stalled_for` of `take_lanes`. PostgreSQL cannot rename a parameter of an installed function.
create or replace function ferryman.tick(stages text[], standing interval) returns boolean
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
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

-- `catalog.definition_version` as a function, whose plan is kept. The serialize stage asks it with every batch.
create or replace function ferryman.definition_version(text[], text[]) returns text
language plpgsql stable set enable_seqscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
begin
    return ({definition_query});
end $$;
