-- What a mirror has learned from a topic's bodies. A tombstone has no body, and still has to find the same rows.
create table ferryman.mirror_layout (
    table_name text not null,
    topic text not null,
    layout jsonb not null,
    primary key (table_name, topic)
);
