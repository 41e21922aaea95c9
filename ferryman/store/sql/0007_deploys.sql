-- What `migrate` last saw of the settings and of the captured tables.

create table ferryman.deployment (
    name text not null,
    only_row boolean primary key default true check (only_row)
);

alter table ferryman.endpoint
    -- A digest of its settings and files. Only a worker with the same one works for it.
    add fingerprint text,
    add migrated_at timestamptz not null default now(),
    -- Applications may still enqueue and suppress by these.
    add former_names text[] not null default '{}',
    -- The topic, type or group that it has by default, and that a rename must not change by accident.
    add default_names jsonb not null default '{}';

-- A worker process has found that its settings for an endpoint are not those migrated.
create table ferryman.settings_mismatch (
    endpoint integer primary key references ferryman.endpoint,
    process text not null,
    seen_at timestamptz not null default now()
);

-- A producer's source as it was when last recorded. A later difference may have changed rows with no trigger.
create table ferryman.source_state (
    endpoint integer primary key references ferryman.endpoint,
    -- The columns by which its triggers register a change.
    key_columns text[] not null,
    state jsonb not null
);

create table ferryman.backfill_due (
    endpoint integer not null references ferryman.endpoint,
    cause text not null,
    -- Keys may have gone, and only a repair can send their tombstones.
    removes boolean not null,
    -- The backfill or repair that began after it, and will clear it.
    job bigint,
    primary key (endpoint, cause)
);
