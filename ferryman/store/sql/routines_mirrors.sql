-- Runs a query with the caller's own rights, and returns its one value. Called from a statement that has changed rows,
-- it can change them again before that statement's foreign keys are checked. Mirrors swap unique references that way.
create or replace function ferryman.run_nested(query text) returns bigint[] language plpgsql as $$
declare
    result bigint[];
begin
    execute query into result;
    return result;
end $$;
