-- Each definition that a column has had while a producer sent it in Debezium's envelope. A waiting row has only names
-- and values, so after an ALTER TABLE this says how they are encoded.
create table ferryman.known_column (
    endpoint integer not null,
    digest text not null,
    definition text not null,
    seen_at timestamptz not null default now(),
    primary key (endpoint, digest)
);
