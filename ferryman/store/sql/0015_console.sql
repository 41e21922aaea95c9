-- How many of a minute's messages an operator has since requeued, so that they are no longer in the history.
-- `messages` keeps counting them, because the metrics' counters must never fall.
alter table ferryman.tally add column requeued bigint not null default 0;

-- Whether a lane's error is that its broker is away.
alter table ferryman.lane add column broker_outage boolean not null default false;
