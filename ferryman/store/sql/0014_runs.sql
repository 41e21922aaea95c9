-- For a job that an incoming message started: the earliest that the message can have reached its broker.
alter table ferryman.job add arrived_at timestamptz;
-- For an event that a message brought: the bounds of that message's arrival. `at` is when it was handled.
alter table ferryman.signal add earliest timestamptz, add latest timestamptz;

-- The periods in which a consumer was not reading, or was behind. The one with no end began when it last had read all.
create table ferryman.reading_gap (
    consumer text not null,
    since timestamptz not null,
    until timestamptz not null default 'infinity',
    primary key (consumer, until)
) with (fillfactor = 20);

-- The pieces of a flow's business key: '$' and the path of a parameter, or '=' and plain text.
alter table ferryman.reaction add key text[];
-- Unlike job_key it holds failed runs too, because they can go on.
create unique index run_key on ferryman.job (key) where kind = 'flow' and key is not null;

-- The events that started no run, because this run had their key. It is a table of its own so that an application's
-- transaction never locks a run.
create table ferryman.job_repeat (
    id bigint generated always as identity primary key,
    job bigint not null,
    at timestamptz not null default clock_timestamp()
);
create index on ferryman.job_repeat (job);

-- The list that a run's loop goes through, so that a pass reads one item and not all.
create table ferryman.job_item (
    job bigint not null,
    step text not null,
    position integer not null,
    value bytea not null,
    primary key (job, step, position)
) with (vacuum_truncate = off);
create index on ferryman.job_step (job, name) where name is not null;

-- What a discarded job needs in order to go on. Its rows of job_step and job_item stay too, until it expires.
create table ferryman.job_kept (
    job bigint primary key,
    checkpoint json,
    arrived_at timestamptz,
    -- The worker that was running it, until that worker has noticed.
    holder text
);

-- A failed run now stands at the step that failed, and not at the last one that it was routed to.
update ferryman.job set step = checkpoint ->> 'resume'
where case when kind = 'flow' and status = 'failed' and strpos(checkpoint::text, E'\\u0000') = 0
    then checkpoint ->> 'resume' is not null end;
