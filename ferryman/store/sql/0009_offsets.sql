-- ferryman.loaded decides where a Kafka partition is read from. It has one row for each partition.
alter table ferryman.loaded
    -- Kafka's id of the topic that next_offset counts in. Null until a reader of this version has seen the row.
    add column topic_id text,
    -- The offset at which this consumer began to read the partition.
    add column first_offset bigint not null default 0,
    -- next_offset has moved back from here with no replay. A record below it is looked up before it is stored.
    add column recheck_until bigint not null default 0;

-- Offsets that the broker removed before they were loaded. A row stays until an operator acknowledges it.
create table ferryman.gap (
    id bigint generated always as identity primary key,
    endpoint integer not null references ferryman.endpoint,
    topic text not null,
    partition integer not null,
    first_offset bigint not null,
    last_offset bigint not null,
    found_at timestamptz not null default now(),
    check (first_offset <= last_offset)
);
