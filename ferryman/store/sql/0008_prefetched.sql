-- RabbitMQ counts only the messages that it has not delivered. A reader reports the rest of its consumer's lag here.
alter table ferryman.worker add column prefetched integer not null default 0;
