-- For pgbench: enqueues, takes and completes one job, with a commit for each step.
INSERT INTO job (payload) VALUES (:payload);

-- It stays 0 if no job is free.
\set id 0
UPDATE job SET state = 1, lease_until = now() + interval '1 minute'
WHERE id = (SELECT id FROM job WHERE state = 0 ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED)
RETURNING id, payload AS body \aset

UPDATE job SET state = 2 WHERE id = :id AND state = 1;
