-- The worker that keeps up with a lightly loaded lane. Other workers leave the lane to it: see the view lane_state.
alter table ferryman.lane add reserved_for text;
drop function if exists ferryman.take_lane(text, jsonb, text, interval, integer[], timestamptz, integer);

-- ANALYZE would count every element of every array in up to 30,000 batches, and no query has a use for the result.
create function ferryman.skip_array_statistics(batches regclass) returns void language plpgsql as $$
begin
    execute format('alter table %s ', batches) || (
        select string_agg(format('alter %I set statistics 0', attname), ', ')
        from pg_attribute where attrelid = 'ferryman.batch'::regclass and attlen = -1);
end $$;
select ferryman.skip_array_statistics(name::regclass)
from unnest(array['ferryman.queued_batch', 'ferryman.outgoing_batch', 'ferryman.incoming_batch']) name;
