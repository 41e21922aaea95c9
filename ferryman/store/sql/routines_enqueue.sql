-- `ferryman.enqueue`, which is defined twice: without `delay` and `at`, and with them.
--
-- The first has the signature that applications' grants and views refer to, so it cannot gain arguments. The second
-- takes the producer as a domain over text. PostgreSQL prefers plain text, so a call that fits both is not ambiguous.
-- Neither calls the other, so a role that may run one needs no grant on the other.

create or replace function ferryman.enqueue(
    producer {producer_type}, key text default null, body text default null, data json default null,
    headers json default null, type text default null, topic text default null, reply_to text default null,
    correlation_id text default null, content_type text default null, deleted boolean default false,
    bytes bytea default null {timing_parameters}
) returns bigint language plpgsql as $$
declare
    result record;
begin
    select * into result from ferryman.register(producer, json_build_array(json_build_object(
        'key', key, 'body', encode(coalesce(convert_to(body, 'UTF8'), bytes), 'base64'), 'data', data::text,
        'type', type, 'topic', topic, 'reply_to', reply_to, 'correlation_id', correlation_id,
        'content_type', content_type, 'deleted', deleted, {timing_fields}
        -- Headers are stored as a MessagePack list of pairs.
        'headers', (
            select encode(decode('dd', 'hex') || int4send(count(*)::integer) || string_agg(
                decode('92db', 'hex') || int4send(octet_length(n)) || n
                || coalesce(decode('c6', 'hex') || int4send(octet_length(v)) || v, decode('c0', 'hex')), ''), 'base64')
            from json_each_text(headers) h, convert_to(h.key, 'UTF8') n, convert_to(h.value, 'UTF8') v
        ))));
    if result.refusal is not null then
        raise exception using errcode = 'invalid_parameter_value', message = result.refusal;
    end if;
    return result.id;
end $$;

-- A third argument of type json or jsonb is source data, and one of type bytea is a ready body.
create or replace function ferryman.enqueue({producer_type}, text, json {timing_parameters})
returns bigint language sql as $$
    select ferryman.enqueue($1, $2, data => $3 {timing_arguments})
$$;
create or replace function ferryman.enqueue({producer_type}, text, jsonb {timing_parameters})
returns bigint language sql as $$
    select ferryman.enqueue($1, $2, data => $3::json {timing_arguments})
$$;
create or replace function ferryman.enqueue({producer_type}, text, bytea {timing_parameters})
returns bigint language sql as $$
    select ferryman.enqueue($1, $2, bytes => $3 {timing_arguments})
$$;
