-- Every call of a handler that committed, in order.
create table applied (n bigint generated always as identity, stream text, key integer, message_id text, body text);
create table copy (stream text, key integer, body text, primary key (key, stream)) with (fillfactor = 50);
create table counter (key integer primary key, payments bigint not null, total numeric not null) with (fillfactor = 30);

create function keep(messages json) returns void language plpgsql as $$
begin
    with noted as (
        insert into applied (stream, key, message_id, body)
        select * from json_to_recordset(messages) m (stream text, key integer, message_id text, body text)
        returning *
    )
    insert into copy select distinct on (stream, key) stream, key, body from noted order by stream, key, n desc
    on conflict (key, stream) do update set body = excluded.body;
end $$;

create function add_payments(messages json) returns void language plpgsql as $$
begin
    perform keep(messages);
    insert into counter
    select key, count(*), sum((body::json ->> 'stamp')::bigint)
    from json_to_recordset(messages) m (key integer, body text) group by key
    on conflict (key) do update
        set payments = counter.payments + excluded.payments, total = counter.total + excluded.total;
end $$;
