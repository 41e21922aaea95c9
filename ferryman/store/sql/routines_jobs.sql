-- The job table swings between empty and huge, so no plan of these functions may count on its size.

create or replace view ferryman.jobs as
select id, kind, name, event, key, pool, priority, params, done, total, definition, step, created_at, started_at, turns,
    error, journal, status, checkpoint, stalls, crashes, case when status = 'waiting' then nullif(due_at, 'infinity') end as due_at,
    null::json as result, null::timestamptz as finished_at
from ferryman.job
union all
select id, kind, name, event, key, pool, priority, params, done, total, definition, step, created_at, started_at, turns,
    error, journal, status, null, 0, 0, null, result, finished_at
from ferryman.job_history;

-- The pool's most urgent job, or the chosen one. A claim that a crash of the server forgets is simply made again.
create or replace function ferryman.claim_job(token text, wanted_pool text, chosen bigint) returns setof ferryman.job
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set jit = off as $$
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

-- Moves a job to the history, with its steps. A discarded one keeps what it needs in order to go on.
create or replace function ferryman.close_job(job_id bigint, outcome text, answer json) returns void
language plpgsql set enable_seqscan = off set jit = off as $$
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

-- Brings a discarded job back from the history as a failed one. False if that cannot be done.
create or replace function ferryman.reopen_job(job_id bigint) returns boolean
language plpgsql set enable_seqscan = off set jit = off as $$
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

-- Saves a running job's state, and gives it a new status or leaves it running. False if the holder has lost the job.
create or replace function ferryman.save_job(
    job_id bigint, token text, new_status text, new_checkpoint json, new_done bigint, new_total bigint, new_step text,
    new_stalls integer, delay double precision, new_error text, answer json
) returns boolean language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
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

-- Queues the jobs that are due, are signalled, or whose holder has died. With nothing to do it writes nothing.
create or replace function ferryman.wake_jobs() returns void
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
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

-- Each pool that has jobs queued and no pause: how many (counted no further than matters), its workers, and their maximum.
create or replace function ferryman.pools_with_jobs(out wanting text, out queued bigint, out working bigint, out chosen integer)
returns setof record language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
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

-- A tick: wakes the jobs that are due, and returns the pools that have work.
create or replace function ferryman.dispatch_jobs(out wanting text, out queued bigint, out working bigint, out chosen integer)
returns setof record language plpgsql as $$
begin
    perform set_config('synchronous_commit', 'off', true);
    perform ferryman.wake_jobs();
    insert into ferryman.stage (name, dispatched_at) values ('jobs', now()) on conflict (name) do update set dispatched_at = now();
    return query select * from ferryman.pools_with_jobs();
end $$;
