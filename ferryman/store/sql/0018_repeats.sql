-- The position of the key's newest message that has left the status `sent`, by a repeat or a requeue. The history then
-- no longer shows that it went out, and without this an older state would pass for the newest.
alter table ferryman.doubt add not_before bigint;
