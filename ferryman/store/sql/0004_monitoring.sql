-- Retention's bookkeeping, and the alerts that are up.

-- The tally of messages that have expired, so that counters never fall.
create table ferryman.tally_expired (
    endpoint integer not null,
    status text not null,
    messages bigint not null,
    delay double precision not null,
    last_minute timestamptz not null,
    primary key (endpoint, status)
);

-- A pass over a table that has no index on its age: the next page, and when the next pass begins.
create table ferryman.sweep (
    name text primary key,
    page bigint not null default 0,
    due_at timestamptz not null
);

-- A limit that is crossed, or whose recovery some target has not yet been told of.
create table ferryman.alert (
    location text not null,
    measure text not null,
    text text not null,
    crossed_at timestamptz not null default now(),
    -- Digests of the addresses that know that it is crossed.
    told text[] not null default '{}',
    primary key (location, measure)
);

-- When each endpoint was first watched: one that has never had a message has been silent since then.
alter table ferryman.endpoint add column declared_at timestamptz not null default now();

create index on ferryman.tally (minute);

-- When the last round of alerts ended or, while one is under way, when it may be given up for dead.
create table ferryman.alert_round (ends_at timestamptz primary key);
insert into ferryman.alert_round values (now());

-- The console's filters of jobs and runs, which would otherwise read their whole history.
create index on ferryman.job_history (name, id);
create index on ferryman.job_history (kind, id) where error is not null;
