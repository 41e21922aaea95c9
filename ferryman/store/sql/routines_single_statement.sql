-- What a stage needs in order to commit a batch in one statement, and so in one round trip.

-- Undoes the statement unless the condition holds. Python raises `Overtaken` for this error.
create or replace function ferryman.require(condition boolean) returns boolean language plpgsql as $$
begin
    if condition is not true then
        raise sqlstate 'FM001' using message = 'the lane has another holder, or its messages or tables have changed';
    end if;
    return true;
end $$;

-- Whether a worker still holds a lane, under the migrated settings. If so, it keeps the lane until the transaction ends.
create or replace function ferryman.holds_lane(stage text, lane integer, token text, fingerprint text) returns boolean
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan as $$
#variable_conflict use_variable
declare
    missed tid;
begin
    loop
        perform from ferryman.lane l
        where l.ctid = ferryman.lane_row(stage, lane) and l.holder = token and exists (
            select from ferryman.endpoint e where e.id = l.endpoint and ferryman.fingerprints_agree(e.fingerprint, fingerprint))
        for share;
        exit when found or missed is not distinct from ferryman.lane_row(stage, lane);
        missed := ferryman.lane_row(stage, lane);
    end loop;
    return found;
end $$;

-- Whether tables are defined as they were. Being volatile, it sees an ALTER TABLE that the caller has had to wait for.
create or replace function ferryman.has_definition(exact_names text[], folded_names text[], version text) returns boolean
language plpgsql as $$
begin
    return (select ferryman.definition_version(exact_names, folded_names)) = version;
end $$;
