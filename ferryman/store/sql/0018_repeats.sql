-- The position of the key's newest message that may be on the broker, and that a repeat or a requeue has moved. The
-- registers then no longer show that it went out, and without this an older state would pass for the newest.
alter table ferryman.doubt add not_before bigint;
