-- The two registers, as people query them: the queues, the parked messages and the history, in one.

create or replace view ferryman.outgoing as
select m.id, (select name from ferryman.endpoint e where e.id = ferryman.endpoint_of(m.lane)) as producer, m.status, m.key,
    coalesce(m.topic, (select topic from ferryman.endpoint e where e.id = ferryman.endpoint_of(m.lane))) as topic,
    ferryman.wire_id(m.id, m.ready_at) as message_id,
    m.type, m.body, m.data, m.content_type, m.headers, m.raw_key, m.reply_to, m.correlation_id, m.origin,
    m.partition, m."offset", m.sequence, m.registered_at, m.ready_at,
    coalesce(m.attempts, 0) as attempts, m.last_tried_at, m.due_at as next_attempt_at, m.finished_at, m.error, m.journal,
    m.held, m.stage, m.lane, m.position, m.key_hash
from (
    select *, null::timestamptz as due_at, null::timestamptz as finished_at, false as held
    from ferryman.queued where stage <> 'deserialize'
    union all
    select stage, status, {columns}, due_at, null, due_at is null and status in ('new', 'ready')
    from ferryman.parked where stage <> 'deserialize'
    union all
    select null, status, {columns}, null, finished_at, false from ferryman.outgoing_finished
) m;

create or replace view ferryman.incoming as
select m.id, (select name from ferryman.endpoint e where e.id = ferryman.endpoint_of(m.lane)) as consumer, m.status, m.key,
    m.topic, m.message_id, m.type, m.body, m.content_type, m.headers, m.raw_key, m.reply_to, m.correlation_id,
    m.origin as source, m.partition, m."offset", m.sequence, m.timestamp, m.registered_at as loaded_at, m.log,
    coalesce(m.attempts, 0) as attempts, m.last_tried_at, m.due_at as next_attempt_at, m.finished_at, m.error, m.journal,
    m.held, m.stage, m.lane, m.position, m.key_hash
from (
    select *, null::timestamptz as due_at, null::timestamptz as finished_at, false as held
    from ferryman.queued where stage = 'deserialize'
    union all
    select stage, status, {columns}, due_at, null, due_at is null and status in ('new', 'ready')
    from ferryman.parked where stage = 'deserialize'
    union all
    select null, status, {columns}, null, finished_at, false from ferryman.incoming_finished
) m;
