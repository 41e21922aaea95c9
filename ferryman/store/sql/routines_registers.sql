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
union all select 'deserialize', 'new', * from ferryman.to_deserialize;

-- What dispatchers and workers ask of a lane.
create or replace view ferryman.lane_state as
select l.stage, l.id, l.served_at, l.endpoint, e.name, e.latest,
    not exists (select from ferryman.worker w where w.token = l.holder and w.expires_at > now()) as free,
    l.rest_until <= now()
        and not exists (select from ferryman.paused p where p.endpoint = l.endpoint and p.stage = l.stage) as open,
    case l.stage
        when 'serialize' then (select min(position) from ferryman.to_serialize where lane = l.id and position > l.cursor)
        when 'publish' then (select min(position) from ferryman.to_publish where lane = l.id and position > l.cursor)
        else (select min(position) from ferryman.to_deserialize where lane = l.id and position > l.cursor)
    end is not null
    or exists (select from unnest(l.watched) x where pg_visible_in_snapshot(x, pg_current_snapshot()))
    or exists (select from ferryman.parked p where p.lane = l.id and p.stage = l.stage and p.due_at <= now())
    as has_work,
    -- Since when the first message that dedupe has not seen has waited.
    case when l.fold_after <= now() then (
        select coalesce(q.ready_at, q.registered_at) from ferryman.queued q
        where q.stage = l.stage and q.lane = l.id and q.position > greatest(l.cursor, l.folded_to)
        order by q.position limit 1
    ) end as unfolded_since
from ferryman.lane l join ferryman.endpoint e on e.id = l.endpoint;

-- A worker whose lease has run out may be frozen inside a transaction, with its locks. End that transaction.
create or replace function ferryman.reap() returns void language plpgsql as $$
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
