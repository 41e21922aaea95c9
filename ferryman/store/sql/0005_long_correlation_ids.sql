-- A B-tree entry holds about 2,700 bytes, so these kept a message with a longer correlation id out of the history.
drop index if exists ferryman.outgoing_history_correlation_id_idx, ferryman.incoming_history_correlation_id_idx;
