-- Who did what. What was done to one message is in its own journal too.
create table ferryman.audit (
    id bigint generated always as identity primary key,
    at timestamptz not null default now(),
    by text not null,
    action text not null,
    target text not null,
    detail text,
    messages bigint
);

-- What a verification has read and not yet compared, spread by key over buckets that each fit in memory.
create table ferryman.verify_work (
    job bigint not null,
    round integer not null,
    side text not null check (side in ('rows', 'messages', 'suspects', 'capture errors')),
    bucket integer not null,
    id bigint generated always as identity,
    entries bytea not null,
    primary key (job, round, side, bucket, id)
);
-- Digests do not compress.
alter table ferryman.verify_work alter entries set storage external;
