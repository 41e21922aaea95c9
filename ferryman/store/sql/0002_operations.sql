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
