-- The surface for reports, which docs/sql.md promises. Keep it the same as SQLite's.
-- The numbers are those of the enums in item.proto.

-- Seconds and microseconds apart, since a double cannot hold the whole beyond the year 2255.
CREATE FUNCTION wq_time(micros bigint) RETURNS timestamptz LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT to_timestamp(micros / 1000000) + micros % 1000000 * interval '1 microsecond'
$$;

-- A text cannot hold NUL, so each becomes U+FFFD. Escaped backslashes are respelt first, or a
-- backslash followed by "000" would pass for a NUL.
CREATE FUNCTION wq_text(bytes bytea) RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT convert_from(CASE WHEN position(decode('00', 'hex') IN bytes) = 0 THEN bytes ELSE
        decode(replace(replace(encode(bytes, 'escape'),
            E'\\\\', E'\\134'), E'\\000', E'\\357\\277\\275'), 'escape')
    END, 'UTF8')
$$;

CREATE FUNCTION wq_error_kind(kind integer) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE kind
        WHEN 1 THEN 'GENERIC_EXCEPTION' WHEN 2 THEN 'IT_EXCEPTION' WHEN 3 THEN 'BUSINESS_EXCEPTION'
        WHEN 4 THEN 'DEAD_LETTER' WHEN 5 THEN 'PROCESSING_TIMEOUT' WHEN 6 THEN 'EXPIRED'
        WHEN 7 THEN 'CANCELLED' END
$$;

-- A view's functions run with the reader's rights, and a database may withhold this by default.
GRANT EXECUTE ON FUNCTION wq_time, wq_text, wq_error_kind TO PUBLIC;

-- A count is worked out only if it is selected, through an index (index_keys.rs).
CREATE VIEW work_queues AS
SELECT
    id,
    name,
    description,
    dequeue_paused,
    enqueue_paused,
    wq_time(create_time) AS create_time,
    version,
    (SELECT count(*) FROM wq_items i
     WHERE lane IN (1, 2) AND i.key + 0 BETWEEN first_key AND last_key) AS queued,
    (SELECT count(*) FROM wq_items i
     WHERE i.queue = q.key AND request_id IS NOT NULL) AS processing,
    (SELECT count(*) FROM wq_items i
     WHERE lane = 4 AND i.key + 0 BETWEEN first_key AND last_key) AS processed,
    (SELECT count(*) FROM wq_items i
     WHERE lane = 3 AND i.key + 0 BETWEEN first_key AND last_key) AS on_hold,
    (SELECT count(*) FROM wq_items i
     WHERE lane IN (11, 12, 13, 14, 15, 16, 17) AND i.key + 0 BETWEEN first_key AND last_key) AS error
-- The subquery also keeps the view read-only: one straight on a table would pass writes through.
FROM (
    SELECT *, key << 40 AS first_key, (key << 40) | 1099511627775 AS last_key
    FROM wq_queues WHERE folded_name IS NOT NULL
) q;

CREATE VIEW work_queue_items AS
SELECT
    b.id,
    q.name AS queue,
    q.id AS queue_id,
    b.name,
    b.reference,
    wq_text(b.input) AS input,
    wq_text(i.output) AS output,
    i.priority,
    coalesce(to_jsonb(string_to_array(btrim(i.tags, chr(31)), chr(31))), '[]') AS tags,
    i.ordering_key,
    batches.name AS batch,
    CASE i.state
        WHEN 1 THEN 'QUEUED' WHEN 2 THEN 'PROCESSING' WHEN 3 THEN 'PROCESSED' WHEN 4 THEN 'ON_HOLD'
        WHEN 5 THEN 'ERROR' END AS state,
    wq_error_kind(i.error_kind) AS error_kind,
    i.state - 1 AS statecode,
    CASE WHEN i.error_kind BETWEEN 2 AND 5 THEN i.error_kind + 3 ELSE i.state - 1 END AS statuscode,
    CASE i.sla_status
        WHEN 1 THEN 'ON_TRACK' WHEN 2 THEN 'AT_RISK' WHEN 3 THEN 'BREACHED' END AS sla_status,
    i.attempt,
    i.retry_count,
    i.requeue_count,
    wq_text(i.notes) AS notes,
    wq_text(i.progress) AS progress,
    wq_error_kind(i.failure_kind) AS failure_kind,
    wq_text(i.failure_code) AS failure_code,
    wq_text(i.failure_message) AS failure_message,
    CASE i.review_status
        WHEN 1 THEN 'UNREVIEWED' WHEN 2 THEN 'IN_REVIEW' WHEN 3 THEN 'RESOLVED' END AS review_status,
    i.reviewer,
    i.worker,
    wq_time(b.create_time) AS create_time,
    wq_time(i.defer_time) AS defer_time,
    wq_time(i.due_time) AS due_time,
    wq_time(i.expire_time) AS expire_time,
    wq_time(i.start_time) AS start_time,
    CASE WHEN i.state = 2 THEN wq_time(i.lease_expire_time) END AS lease_expire_time,
    wq_time(i.finish_time) AS finish_time,
    i.version
FROM wq_queues q
-- The index of ids is partial, and serves only a query that has its condition.
JOIN wq_item_bodies b ON b.queue = q.key AND b.id IS NOT NULL
JOIN wq_items i ON i.key = b.key
LEFT JOIN wq_batches batches ON batches.key = b.batch
WHERE q.folded_name IS NOT NULL;
