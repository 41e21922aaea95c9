-- When the server that the lane's cursor was computed on started. Null means that the cursor cannot be trusted.
alter table ferryman.lane add column server_started_at timestamptz;
alter table ferryman.lane alter server_started_at set default pg_postmaster_start_time();

-- Other roles' open transactions, whose age PostgreSQL hides, and when Ferryman first saw each.
create table ferryman.seen_transaction (
    pid integer not null,
    virtual_xid text not null,
    seen_at timestamptz not null default now(),
    primary key (pid, virtual_xid)
);

-- Under a publication FOR ALL TABLES, PostgreSQL refuses to update or delete in a table that has no replica identity.
-- The queues and histories have no unique index to offer, so theirs is the whole row. Only the catalogue changes.
do $$
declare
    name regclass;
begin
    for name in
        select c.oid from pg_class c
        where relnamespace = 'ferryman'::regnamespace and relkind in ('r', 'p') and relreplident = 'd'
            and not exists (select from pg_index where indrelid = c.oid and indisprimary)
        order by c.oid
    loop
        execute format('alter table %s replica identity full', name);
    end loop;
end $$;
