-- A transaction has its xid before it takes a number. Lanes rely on that to know who may still commit below their cursor.
create or replace function ferryman.next_number() returns bigint language sql as $$
    select case when pg_current_xact_id() is not null then nextval('ferryman.message_number') end
$$;

create or replace function ferryman.lane_of(endpoint integer, lanes integer, key_hash integer) returns integer
language sql immutable as $$
    select endpoint * 64 + (key_hash & 2147483647) % lanes
$$;

create or replace function ferryman.noted(journal jsonb, event text, detail text, who text default null) returns jsonb
language sql as $$
    select coalesce(journal, '[]') || jsonb_strip_nulls(
        jsonb_build_object('at', clock_timestamp(), 'event', event, 'detail', detail, 'by', who))
$$;

create or replace view ferryman.paused as
select e.id as endpoint, p.*
from ferryman.pause p join ferryman.endpoint e
    on p.target in ('*', 'broker:' || e.broker, e.kind || ':' || e.name)
    and (e.kind = 'consumer') = (p.stage in ('load', 'deserialize'));

create or replace view ferryman.queued as
select 'serialize' as stage, case when ready_at is null then 'new' else 'ready' end as status, *
from ferryman.to_serialize
union all select 'publish', 'ready', * from ferryman.to_publish
union all select 'deserialize', 'new', * from ferryman.to_deserialize
union all select stage, case stage when 'publish' then 'ready' else 'new' end, {columns} from ferryman.queued_in_batch;

-- What dispatchers and workers ask of a lane.
create or replace view ferryman.lane_state as
select l.stage, l.id, l.served_at, l.endpoint, e.name, e.latest,
    l.holder is null
        or not exists (select from ferryman.worker w where w.token = l.holder and w.expires_at > now() offset 0) as free,
    l.rest_until <= now() and not exists (
        select from ferryman.pause p
        where p.stage = l.stage and p.target in ('*', 'broker:' || e.broker, e.kind || ':' || e.name) offset 0
    ) as open,
    case l.stage
        when 'serialize' then (select min(position) from ferryman.to_serialize where lane = l.id and position > l.cursor)
        when 'publish' then (select min(position) from ferryman.to_publish where lane = l.id and position > l.cursor)
        else (select min(position) from ferryman.to_deserialize where lane = l.id and position > l.cursor)
    end is not null
    or l.stage <> 'deserialize' and exists (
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
    ) end as unfolded_since
from ferryman.lane l join ferryman.endpoint e on e.id = l.endpoint;

-- Takes the longest unserved lane that has work or, given `standing`, states that dedupe has left that long unseen.
-- It is a function so that its plans are kept: planning them costs ten times as much as running them.
create or replace function ferryman.take_lane(
    stage text, names text[], token text, standing interval, only_lane integer, suspects integer
) returns table (lane ferryman.lane, name text, has_due boolean, has_parked boolean)
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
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
        -- A cursor from before a restart or a restore may watch transaction ids that now mean something else.
        if candidate.server_started_at is distinct from pg_postmaster_start_time() then
            update ferryman.lane l set cursor = 0, watched = '{}', floors = '{}', server_started_at = pg_postmaster_start_time()
            where l.stage = stage and l.id = candidate.id;
        end if;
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

-- A function, for its kept plans: most ticks find nothing, and should cost next to nothing.
create or replace function ferryman.tick(stages text[], standing interval) returns boolean
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
begin
    perform set_config('synchronous_commit', 'off', true);
    perform ferryman.reap();
    -- A restored or promoted database has other transaction ids, so the cursors start over.
    -- A lane's holder will save its old cursor over this, so a held lane stays marked until it is next taken or free.
    update ferryman.lane set cursor = 0, watched = '{}', floors = '{}',
        server_started_at = case when holder is null then pg_postmaster_start_time() end
    where (stage, id) in (
        select stage, id from ferryman.lane
        where stage = any (stages) and (server_started_at is distinct from pg_postmaster_start_time() or stage in (
            select name from ferryman.stage where server_started_at <> pg_postmaster_start_time()))
        for update skip locked);
    insert into ferryman.stage (name, dispatched_at) select unnest(stages), now()
    on conflict (name) do update set dispatched_at = now(), server_started_at = pg_postmaster_start_time();
    return exists (
        select from ferryman.lane_state
        where stage = any (stages) and (has_work or latest and unfolded_since <= now() - standing));
end $$;
