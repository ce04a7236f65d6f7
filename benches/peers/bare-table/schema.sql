-- A leased queue and nothing more. A job's state is 0 when ready, 1 when taken, 2 when completed.
CREATE TABLE job (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  lease_until timestamptz,
  state smallint NOT NULL DEFAULT 0,
  payload text NOT NULL
);
CREATE INDEX job_ready ON job (id) WHERE state = 0;

-- pgbench prepares its statements on the empty table, where the planner would not use an index.
ALTER ROLE CURRENT_USER SET enable_seqscan = off;
ALTER ROLE CURRENT_USER SET enable_bitmapscan = off;
ALTER ROLE CURRENT_USER SET plan_cache_mode = force_generic_plan;
