-- The surface for reports, which docs/sql.md promises. Keep it the same as PostgreSQL's.
-- The numbers are those of the enums in item.proto.
--
-- The reader's own SQLite runs these, so they use only what 3.40 has built in, and repeat
-- themselves for want of functions.

-- A count is worked out only if it is selected, through an index (index_keys.rs).
CREATE VIEW work_queues AS
SELECT
    lower(printf('%s-%s-%s-%s-%s', hex(substr(id, 1, 4)), hex(substr(id, 5, 2)),
        hex(substr(id, 7, 2)), hex(substr(id, 9, 2)), hex(substr(id, 11)))) AS id,
    name,
    description,
    dequeue_paused,
    enqueue_paused,
    strftime('%Y-%m-%dT%H:%M:%S', create_time / 1000000, 'unixepoch')
        || printf('.%06dZ', create_time % 1000000) AS create_time,
    version,
    (SELECT count(*) FROM wq_items i
     WHERE lane IN (1, 2) AND i.key BETWEEN first_key AND last_key) AS queued,
    (SELECT count(*) FROM wq_items i
     WHERE i.queue = q.key AND request_id IS NOT NULL) AS processing,
    (SELECT count(*) FROM wq_items i
     WHERE lane = 4 AND i.key BETWEEN first_key AND last_key) AS processed,
    (SELECT count(*) FROM wq_items i
     WHERE lane = 3 AND i.key BETWEEN first_key AND last_key) AS on_hold,
    (SELECT count(*) FROM wq_items i
     WHERE lane IN (11, 12, 13, 14, 15, 16, 17) AND i.key BETWEEN first_key AND last_key) AS error
FROM (
    SELECT *, key << 40 AS first_key, (key << 40) | 1099511627775 AS last_key
    FROM wq_queues WHERE folded_name IS NOT NULL
) q;

-- Most readers cut a text at its first NUL, so each becomes U+FFFD. replace() cannot look for a NUL,
-- but it can for JSON's escape of one. Escaped backslashes are respelt first, or a backslash
-- followed by "u0000" would pass for that.
CREATE VIEW work_queue_items AS
SELECT
    lower(printf('%s-%s-%s-%s-%s', hex(substr(b.id, 1, 4)), hex(substr(b.id, 5, 2)),
        hex(substr(b.id, 7, 2)), hex(substr(b.id, 9, 2)), hex(substr(b.id, 11)))) AS id,
    q.name AS queue,
    lower(printf('%s-%s-%s-%s-%s', hex(substr(q.id, 1, 4)), hex(substr(q.id, 5, 2)),
        hex(substr(q.id, 7, 2)), hex(substr(q.id, 9, 2)), hex(substr(q.id, 11)))) AS queue_id,
    b.name,
    b.reference,
    CASE WHEN instr(b.input, x'00')
        THEN json_extract(replace(replace(json_quote(CAST(b.input AS TEXT)),
            '\\', '\u005c'), '\u0000', '\ufffd'), '$')
        ELSE CAST(b.input AS TEXT) END AS input,
    CASE WHEN instr(i.output, x'00')
        THEN json_extract(replace(replace(json_quote(CAST(i.output AS TEXT)),
            '\\', '\u005c'), '\u0000', '\ufffd'), '$')
        ELSE CAST(i.output AS TEXT) END AS output,
    i.priority,
    -- A tag has no control characters, so JSON asks for only these two escapes.
    coalesce('["' || replace(replace(replace(trim(i.tags, char(31)),
        '\', '\\'), '"', '\"'), char(31), '","') || '"]', '[]') AS tags,
    i.ordering_key,
    batches.name AS batch,
    CASE i.state
        WHEN 1 THEN 'QUEUED' WHEN 2 THEN 'PROCESSING' WHEN 3 THEN 'PROCESSED' WHEN 4 THEN 'ON_HOLD'
        WHEN 5 THEN 'ERROR' END AS state,
    CASE i.error_kind
        WHEN 1 THEN 'GENERIC_EXCEPTION' WHEN 2 THEN 'IT_EXCEPTION' WHEN 3 THEN 'BUSINESS_EXCEPTION'
        WHEN 4 THEN 'DEAD_LETTER' WHEN 5 THEN 'PROCESSING_TIMEOUT' WHEN 6 THEN 'EXPIRED'
        WHEN 7 THEN 'CANCELLED' END AS error_kind,
    i.state - 1 AS statecode,
    CASE WHEN i.error_kind BETWEEN 2 AND 5 THEN i.error_kind + 3 ELSE i.state - 1 END AS statuscode,
    CASE i.sla_status
        WHEN 1 THEN 'ON_TRACK' WHEN 2 THEN 'AT_RISK' WHEN 3 THEN 'BREACHED' END AS sla_status,
    i.attempt,
    i.retry_count,
    i.requeue_count,
    CASE WHEN instr(i.notes, x'00')
        THEN json_extract(replace(replace(json_quote(CAST(i.notes AS TEXT)),
            '\\', '\u005c'), '\u0000', '\ufffd'), '$')
        ELSE CAST(i.notes AS TEXT) END AS notes,
    CASE WHEN instr(i.progress, x'00')
        THEN json_extract(replace(replace(json_quote(CAST(i.progress AS TEXT)),
            '\\', '\u005c'), '\u0000', '\ufffd'), '$')
        ELSE CAST(i.progress AS TEXT) END AS progress,
    CASE i.failure_kind
        WHEN 1 THEN 'GENERIC_EXCEPTION' WHEN 2 THEN 'IT_EXCEPTION' WHEN 3 THEN 'BUSINESS_EXCEPTION'
        WHEN 4 THEN 'DEAD_LETTER' WHEN 5 THEN 'PROCESSING_TIMEOUT' WHEN 6 THEN 'EXPIRED'
        WHEN 7 THEN 'CANCELLED' END AS failure_kind,
    CASE WHEN instr(i.failure_code, x'00')
        THEN json_extract(replace(replace(json_quote(CAST(i.failure_code AS TEXT)),
            '\\', '\u005c'), '\u0000', '\ufffd'), '$')
        ELSE CAST(i.failure_code AS TEXT) END AS failure_code,
    CASE WHEN instr(i.failure_message, x'00')
        THEN json_extract(replace(replace(json_quote(CAST(i.failure_message AS TEXT)),
            '\\', '\u005c'), '\u0000', '\ufffd'), '$')
        ELSE CAST(i.failure_message AS TEXT) END AS failure_message,
    CASE i.review_status
        WHEN 1 THEN 'UNREVIEWED' WHEN 2 THEN 'IN_REVIEW' WHEN 3 THEN 'RESOLVED' END AS review_status,
    i.reviewer,
    i.worker,
    strftime('%Y-%m-%dT%H:%M:%S', b.create_time / 1000000, 'unixepoch')
        || printf('.%06dZ', b.create_time % 1000000) AS create_time,
    strftime('%Y-%m-%dT%H:%M:%S', i.defer_time / 1000000, 'unixepoch')
        || printf('.%06dZ', i.defer_time % 1000000) AS defer_time,
    strftime('%Y-%m-%dT%H:%M:%S', i.due_time / 1000000, 'unixepoch')
        || printf('.%06dZ', i.due_time % 1000000) AS due_time,
    strftime('%Y-%m-%dT%H:%M:%S', i.expire_time / 1000000, 'unixepoch')
        || printf('.%06dZ', i.expire_time % 1000000) AS expire_time,
    strftime('%Y-%m-%dT%H:%M:%S', i.start_time / 1000000, 'unixepoch')
        || printf('.%06dZ', i.start_time % 1000000) AS start_time,
    CASE WHEN i.state = 2 THEN strftime('%Y-%m-%dT%H:%M:%S', i.lease_expire_time / 1000000, 'unixepoch')
        || printf('.%06dZ', i.lease_expire_time % 1000000) END AS lease_expire_time,
    strftime('%Y-%m-%dT%H:%M:%S', i.finish_time / 1000000, 'unixepoch')
        || printf('.%06dZ', i.finish_time % 1000000) AS finish_time,
    i.version
-- CROSS JOIN fixes the order: the indexes of ids and references begin with the queue.
FROM wq_queues q
CROSS JOIN wq_item_bodies b ON b.queue = q.key
CROSS JOIN wq_items i ON i.key = b.key
LEFT JOIN wq_batches batches ON batches.key = b.batch
WHERE q.folded_name IS NOT NULL;
