-- Moves queued batches of incoming messages to the history, once the handler has processed every message in them.
-- It returns how many messages were still there. Being one statement, it copies the bodies without decompressing them.
create or replace function ferryman.mark_batches_processed(lane integer, batch_positions bigint[]) returns integer
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
#variable_conflict use_variable
declare
    moved integer;
begin
    with taken as (
        delete from ferryman.queued_batch q
        where q.lane = lane and q.stage = 'deserialize' and q.first_position = any (batch_positions) returning q.*
    ),
    archived as (
        insert into ferryman.incoming_batch (lane, messages, first_id, last_id, first_position, last_position,
            id, position, key_hash, registered_at, key, origin, via, body, content_type, state, topic, raw_key, headers,
            type, message_id, reply_to, sequence, partition, "offset", timestamp, forced, last_tried_at, status, finished_at)
        select b.lane, b.messages, b.first_id, b.last_id, b.first_position, b.last_position,
            b.id, b.position, b.key_hash, b.registered_at, b.key, b.origin, b.via, b.body, b.content_type, b.state, b.topic,
            b.raw_key, b.headers, b.type, b.message_id, b.reply_to, b.sequence, b.partition, b."offset", b.timestamp,
            b.forced, array_fill(now(), array[b.messages]), 'processed', now()
        from taken b
    )
    -- The messages of a batch were loaded at one time.
    select coalesce(sum(b.messages), 0), ferryman.add_to_tally(lane, 'processed', sum(b.messages), min(b.first_id),
        max(b.last_id), sum(b.messages * date_part('epoch', statement_timestamp() - b.registered_at[1])))
    into moved from taken b;
    return moved;
end $$;
