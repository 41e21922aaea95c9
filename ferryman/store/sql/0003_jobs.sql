-- Durable jobs. An event's handlers, a flow's runs and Ferryman's own long work are all jobs.

create sequence ferryman.job_number;

-- Unfinished jobs. Each index holds one status, so jobs that wait cost the others nothing.
create table ferryman.job (
    id bigint primary key default nextval('ferryman.job_number'),
    kind text not null,
    -- The handler, the flow, or what a built-in kind works on.
    name text not null,
    event text,
    key text,
    pool text not null,
    priority integer not null,
    -- json, because jsonb refuses NUL.
    params json not null,
    checkpoint json,
    done bigint,
    total bigint,
    -- For a flow's run: the definition that it started with, and the step that it is at.
    definition text,
    step text,
    created_at timestamptz not null default clock_timestamp(),
    started_at timestamptz,
    turns integer not null default 0,
    -- Turns in a row without progress, and holders in a row that died with no new checkpoint.
    stalls integer not null default 0,
    crashes integer not null default 0,
    error text,
    journal jsonb,
    status text not null default 'queued' check (status in ('queued', 'running', 'waiting', 'failed')),
    due_at timestamptz not null default clock_timestamp(),
    holder text check ((holder is not null) = (status = 'running')),
    check (status <> 'failed' or error is not null)
) with (fillfactor = 80, vacuum_truncate = off, autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 2000,
    autovacuum_vacuum_cost_delay = 0);
create index on ferryman.job (pool, priority desc, due_at) where status = 'queued';
create index on ferryman.job (holder) where status = 'running';
create index on ferryman.job (due_at) where status = 'waiting';
create index on ferryman.job (id) where status = 'failed' or stalls > 0;
create unique index job_key on ferryman.job (kind, key) where key is not null and status <> 'failed';

create table ferryman.job_history (
    id bigint not null,
    kind text not null,
    name text not null,
    event text,
    key text,
    pool text not null,
    priority integer not null,
    params json not null,
    done bigint,
    total bigint,
    definition text,
    step text,
    created_at timestamptz not null,
    started_at timestamptz,
    turns integer not null,
    error text,
    journal jsonb,
    result json,
    -- A run's step history.
    steps json,
    status text not null,
    finished_at timestamptz not null
) partition by list (status);
create index on ferryman.job_history (id);
create index on ferryman.job_history (kind, id);

create table ferryman.job_done partition of ferryman.job_history for values in ('done') partition by range (finished_at);
create table ferryman.job_done_default partition of ferryman.job_done default;
create table ferryman.job_discarded partition of ferryman.job_history for values in ('discarded')
    partition by range (finished_at);
create table ferryman.job_discarded_default partition of ferryman.job_discarded default;

-- The steps of unfinished runs. The record, which is masked, follows its run into the history. The value does not.
create table ferryman.job_step (
    job bigint not null,
    number integer not null,
    record json not null,
    name text,
    value bytea,
    primary key (job, number)
) with (vacuum_truncate = off);

-- When each periodic job or event is next due. Whoever moves that time on starts it, so two clocks start it once.
create table ferryman.schedule (
    name text primary key,
    due_at timestamptz not null
);

-- The target is '*' or 'pool:NAME'.
alter table ferryman.pause drop constraint pause_stage_check,
    add check (stage in ('register', 'serialize', 'publish', 'load', 'deserialize', 'jobs'));

-- The database's copy of the events, which SQL callers and triggers go by.
create table ferryman.event (
    -- Above every endpoint's id, because capture_error takes both.
    id integer generated always as identity (start with 1000000000) primary key,
    name text not null unique,
    retired boolean not null default false
);

-- The jobs that an event starts.
create table ferryman.reaction (
    event text not null,
    kind text not null check (kind in ('event', 'flow')),
    name text not null,
    pool text not null,
    priority integer not null,
    position integer not null,
    definition text check ((definition is not null) = (kind = 'flow')),
    step text,
    primary key (event, kind, name)
);

-- Every version of every flow, with the files that it names.
create table ferryman.flow_definition (
    digest text primary key,
    name text not null,
    body json not null,
    declared_at timestamptz not null default now()
);

-- The events that some version of a flow waits for, and the parameters that it matches. The event '' is a reply.
create table ferryman.awaited (
    event text not null,
    fields text[] not null,
    primary key (event, fields)
);

-- An awaited event or reply. It is kept for a day, since it may come before its run has begun to wait.
create table ferryman.signal (
    id bigint generated always as identity primary key,
    subject text not null,
    payload json not null,
    at timestamptz not null default clock_timestamp(),
    -- Not yet matched against the waits.
    fresh boolean not null default true
);
create index on ferryman.signal (subject, id);
create index on ferryman.signal (at) where not fresh;
create index on ferryman.signal (id) where fresh;

create table ferryman.job_wait (
    job bigint primary key,
    subject text not null,
    since timestamptz not null,
    seen bigint[] not null,
    fresh boolean not null default true
);
create index on ferryman.job_wait (subject);
create index on ferryman.job_wait (job) where fresh;
