-- For pgbench: enqueues, takes and completes a batch, with a commit for each step.
INSERT INTO job (payload) SELECT :payload FROM generate_series(1, :batch);

WITH taken AS (
  UPDATE job SET state = 1, lease_until = now() + interval '1 minute'
  WHERE id = ANY (ARRAY(
    SELECT id FROM job WHERE state = 0 ORDER BY id LIMIT :batch FOR UPDATE SKIP LOCKED
  ))
  RETURNING id, payload
)
SELECT coalesce(array_agg(id), '{}') AS ids, string_agg(payload, ',') AS bodies FROM taken \gset

UPDATE job SET state = 2 WHERE id = ANY (:ids::bigint[]) AND state = 1;
