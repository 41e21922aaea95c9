-- A serializer's message can be waiting, and an enqueued one can be delayed. A delayed one has no position until it is due.
alter table ferryman.parked
    drop constraint parked_check,
    add constraint parked_check check ((stage, status) in (
        ('serialize', 'delayed'), ('serialize', 'new'), ('serialize', 'waiting'), ('serialize', 'processing_failed'),
        ('publish', 'ready'), ('publish', 'send_failed'),
        ('deserialize', 'new'), ('deserialize', 'waiting'), ('deserialize', 'processing_failed')
    )) not valid,
    add check (status <> 'delayed' or (due_at is not null and position is null)) not valid;
create index on ferryman.parked (lane, due_at, id) where status = 'delayed';
create index on ferryman.parked (key_hash, due_at) where status = 'delayed';

-- Tells the `enqueue` that takes a delay from the one that does not. See routines_enqueue.sql.
create domain ferryman.producer_name as text;
