-- A cell is what one writer changes at a time: an item, one line of an invoice, or one account's payments.
create table head (stream text, cell integer, version integer not null, primary key (stream, cell))
    with (fillfactor = 50);

-- Written in the transaction that makes the change, so it is right even when a crash swallows the commit's answer.
-- A stamp is a random number that the message must carry. A deletion has none.
create table ledger (stream text not null, cell integer not null, version integer not null, stamp bigint);

-- The release that was migrated last. Each item carries the one under which it was written.
create table release (number integer primary key);
insert into release values (0);

create table item (id integer primary key, version integer not null, stamp bigint not null, release integer not null);
create table invoice (id integer primary key);
create table invoice_line (
    invoice_id integer references invoice, line integer, version integer not null, stamp bigint not null,
    primary key (invoice_id, line)
) partition by hash (invoice_id);
create table invoice_line_0 partition of invoice_line for values with (modulus 2, remainder 0);
create table invoice_line_1 partition of invoice_line for values with (modulus 2, remainder 1);
insert into invoice select generate_series(0, 19999);

-- Tables of the same names, which nothing may read. See the serializer in source.py.
create schema tenant;
create table tenant.item (like item including all);
create table tenant.invoice (like invoice including all);
create table tenant.invoice_line (like invoice_line including all);

-- Changes those of the cells that no open transaction has, and returns how many changes it made.
create function change(_stream text, _cells integer[], _stamps bigint[]) returns integer
language plpgsql set search_path = public as $$
declare
    made ledger[];
    c ledger;
begin
    with asked as materialized (
        select cell, stamp, count(*) over (partition by cell) - row_number() over (partition by cell) as later
        from unnest(_cells, _stamps) a (cell, stamp) where pg_try_advisory_xact_lock(hashtext(_stream), cell)
    ), bumped as (
        insert into head select _stream, cell, count(*) from asked group by cell
        on conflict (stream, cell) do update set version = head.version + excluded.version
        returning cell, version
    ), noted as (
        insert into ledger select _stream, cell, version - later, stamp from asked join bumped using (cell)
        returning ledger as entry
    )
    select coalesce(array_agg(entry order by (entry).version), '{}') into made from noted;

    if _stream = 'items' then
        delete from item where id = any (array(select cell from unnest(made) where stamp is null));
        insert into item select cell, version, stamp, (select number from release) from unnest(made)
        where stamp is not null
        on conflict (id) do update set version = excluded.version, stamp = excluded.stamp, release = excluded.release;
    elsif _stream = 'invoices' then
        foreach c in array array(select m from unnest(made) m where stamp is null) loop
            delete from invoice_line where invoice_id = c.cell / 3 and line = c.cell % 3;
        end loop;
        insert into invoice_line select cell / 3, cell % 3, version, stamp from unnest(made) where stamp is not null
        on conflict (invoice_id, line) do update set version = excluded.version, stamp = excluded.stamp;
    else
        foreach c in array made loop
            perform pay(c.cell, c.version, c.stamp);
        end loop;
    end if;
    return cardinality(made);
end $$;

-- Ready bodies and data alternate at random, so that one key's messages take both ways to the publisher.
create function pay(account integer, version integer, stamp bigint) returns void language plpgsql as $$
declare
    payment json := json_build_object('version', version, 'stamp', stamp);
begin
    if stamp % 2 = 0 then
        perform ferryman.enqueue('payments', account::text, body => payment::text);
    else
        perform ferryman.enqueue('payments', account::text, data => payment);
    end if;
end $$;
