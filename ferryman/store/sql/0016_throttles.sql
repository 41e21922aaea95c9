-- When a broker that limits its traffic may next be sent to. All worker processes share it.
create table ferryman.throttle (
    broker text primary key,
    free_at timestamptz not null,
    -- Set while the broker has asked to be left alone.
    reason text
);
