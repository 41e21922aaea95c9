-- What a DBA may have set. The deployment and the writers log in as `login`, which is no superuser.
alter role login set role = owner;
alter role login set default_transaction_isolation = serializable;
alter role login set synchronous_commit = off;
alter role login set statement_timeout = '3s';
alter role login set lock_timeout = '2s';
alter role login set idle_in_transaction_session_timeout = '3s';
create publication everything for all tables;
