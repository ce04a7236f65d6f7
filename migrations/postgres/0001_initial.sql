-- docs/architecture.md explains the tables. Times and durations are microseconds. Texts that may
-- hold NUL are bytes. The key of an item or a journal entry begins with its queue's key.
--
-- Each query has one index that it can use, so its plan cannot depend on statistics. That is why
-- secondary indexes are partial, and hold (key + 0), which the primary key cannot stand in for.

CREATE TABLE wq_store (
    last_queue_key bigint PRIMARY KEY
);
INSERT INTO wq_store VALUES (0);

CREATE TABLE wq_queues (
    key            bigint PRIMARY KEY,
    id             uuid NOT NULL UNIQUE,
    name           text NOT NULL,
    -- NULL once the queue is deleted, while its rows are being removed.
    folded_name    text COLLATE "C" UNIQUE,
    create_time    bigint NOT NULL,
    version        bigint NOT NULL,
    revision       bigint NOT NULL,
    -- None of the queue's timers is earlier.
    next_timer     bigint,
    -- Copies from the settings, for the view work_queues.
    dequeue_paused boolean NOT NULL,
    enqueue_paused boolean NOT NULL,
    description    text,
    -- A workqueue.v1.Queue message.
    settings       bytea NOT NULL
);
CREATE INDEX wq_queues_by_timer ON wq_queues (next_timer) WHERE next_timer IS NOT NULL;

CREATE TABLE wq_journal (
    key      bigint PRIMARY KEY,
    nonce    bigint NOT NULL,
    format   integer NOT NULL,
    counters bytea NOT NULL,
    events   bytea NOT NULL
);
-- Compressing would happen under the queue's lock.
ALTER TABLE wq_journal ALTER events SET STORAGE EXTERNAL;

-- Locks the queues of these journal entries, if that needs no wait, and says whether each is still
-- its queue's latest and the clock is in this range. Unlike a statement, a function sees what was
-- committed before it had the locks.
CREATE FUNCTION wq_claim(lock_class integer, keys bigint[], nonces bigint[], earliest bigint, latest bigint)
RETURNS boolean LANGUAGE plpgsql VOLATILE AS $$
BEGIN
    FOR i IN 1 .. cardinality(keys) LOOP
        IF NOT pg_try_advisory_xact_lock(lock_class, (keys[i] >> 40)::integer) THEN
            RETURN false;
        END IF;
    END LOOP;
    RETURN nonces = ARRAY(
        SELECT (SELECT nonce FROM wq_journal WHERE key BETWEEN known AND known | 1099511627775
                ORDER BY key DESC LIMIT 1)
        FROM (SELECT unnest(keys) AS known) AS v
    ) AND extract(epoch FROM clock_timestamp()) * 1000000 BETWEEN earliest AND latest;
END
$$;
GRANT EXECUTE ON FUNCTION wq_claim TO PUBLIC;

-- What rarely changes.
CREATE TABLE wq_item_bodies (
    key         bigint PRIMARY KEY,
    create_time bigint NOT NULL,
    input_hash  bigint NOT NULL,
    batch       bigint,
    queue       integer NOT NULL,
    id          uuid NOT NULL,
    name        text,
    reference   text COLLATE "C",
    input       bytea
);
ALTER TABLE wq_item_bodies ALTER input SET STORAGE EXTERNAL;
CREATE UNIQUE INDEX wq_items_by_id ON wq_item_bodies (queue, id) WHERE id IS NOT NULL;
CREATE INDEX wq_items_by_reference ON wq_item_bodies (queue, reference, (key + 0))
    WHERE reference IS NOT NULL;
CREATE INDEX wq_items_by_batch ON wq_item_bodies (batch, (key + 0)) WHERE batch IS NOT NULL;

-- What changes. The defaults let an upsert name only the columns that it changes.
CREATE TABLE wq_items (
    key               bigint PRIMARY KEY,
    version           bigint NOT NULL DEFAULT 0,
    defer_time        bigint,
    due_time          bigint,
    risk_time         bigint,
    expire_time       bigint,
    start_time        bigint,
    finish_time       bigint,
    ready_time        bigint,
    timer             bigint,
    lease_expire_time bigint,
    lease_duration    bigint,
    failed_in         bigint,
    ready_batch       bigint,
    queue             integer NOT NULL DEFAULT 0,
    lane              integer,
    state             integer NOT NULL DEFAULT 0,
    error_kind        integer NOT NULL DEFAULT 0,
    priority          integer NOT NULL DEFAULT 0,
    attempt           integer NOT NULL DEFAULT 0,
    retry_count       integer NOT NULL DEFAULT 0,
    requeue_count     integer NOT NULL DEFAULT 0,
    failure_kind      integer NOT NULL DEFAULT 0,
    sla_status        integer NOT NULL DEFAULT 0,
    review_status     integer NOT NULL DEFAULT 0,
    standing          integer,
    lease_end         integer,
    lease_secret      uuid,
    request_id        uuid,
    ready_rank        bytea,
    trail             bytea,
    open_reference    text COLLATE "C",
    ordering_key      text COLLATE "C",
    worker            text COLLATE "C",
    reviewer          text,
    tags              text COLLATE "C",
    failure_code      bytea,
    failure_message   bytea,
    notes             bytea,
    progress          bytea,
    output            bytea
) WITH (autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX wq_items_by_lane ON wq_items (lane, (key + 0))
    WITH (deduplicate_items = off) WHERE lane IS NOT NULL;
CREATE INDEX wq_items_by_sla_lane ON wq_items ((sla_status * 100 + lane), (key + 0))
    WHERE sla_status > 1;
CREATE INDEX wq_items_by_rank ON wq_items (ready_rank) WHERE ready_rank IS NOT NULL;
CREATE INDEX wq_items_by_ready_time ON wq_items (queue, ready_time) WHERE ready_time IS NOT NULL;
CREATE INDEX wq_items_by_timer ON wq_items (queue, timer) WHERE timer IS NOT NULL;
CREATE INDEX wq_items_by_request ON wq_items (queue, request_id) WHERE request_id IS NOT NULL;
CREATE INDEX wq_items_by_open_reference ON wq_items (queue, open_reference)
    WHERE open_reference IS NOT NULL;
CREATE INDEX wq_items_by_ordering_key ON wq_items (queue, ordering_key, standing, (key + 0))
    WHERE standing IS NOT NULL;
CREATE INDEX wq_items_by_ready_batch ON wq_items (ready_batch, substr(ready_rank, 1))
    WHERE ready_batch IS NOT NULL;

-- For each tag of each ready item: the queue, the tag and the item's rank.
CREATE TABLE wq_ready_tags (
    place bytea PRIMARY KEY,
    item  bigint NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.02);

-- The references that outlast their items.
CREATE TABLE wq_tombstones (
    key        bigint PRIMARY KEY,
    input_hash bigint NOT NULL,
    queue      integer NOT NULL,
    id         uuid NOT NULL,
    reference  text COLLATE "C" NOT NULL
);
CREATE INDEX wq_tombstones_by_id ON wq_tombstones (queue, id) WHERE id IS NOT NULL;
CREATE INDEX wq_tombstones_by_reference ON wq_tombstones (queue, reference)
    WHERE reference IS NOT NULL;

CREATE TABLE wq_batches (
    key         bigint PRIMARY KEY,
    queue       bigint NOT NULL,
    stored      bigint NOT NULL,
    create_time bigint NOT NULL,
    finish_time bigint,
    sealed      boolean NOT NULL,
    name        text COLLATE "C" NOT NULL,
    counts      bytea NOT NULL
);
CREATE UNIQUE INDEX wq_batches_by_name ON wq_batches (queue, name) WHERE name IS NOT NULL;
CREATE INDEX wq_batches_empty ON wq_batches (create_time) WHERE stored = 0;

-- A queue's running totals at the start of each minute in which they changed.
CREATE TABLE wq_activity (
    key    bigint PRIMARY KEY,
    totals bytea NOT NULL
);

-- The events that an item's trail does not cover, or that have outlived the journal.
CREATE TABLE wq_history (
    item    bigint NOT NULL,
    version bigint NOT NULL,
    event   bytea NOT NULL,
    PRIMARY KEY (item, version)
);

CREATE TABLE wq_subscriptions (
    queue  bigint NOT NULL,
    name   text COLLATE "C" NOT NULL,
    cursor text NOT NULL,
    PRIMARY KEY (queue, name)
);

-- How far each notification has got.
CREATE TABLE wq_outboxes (
    queue         bigint NOT NULL,
    name          text COLLATE "C" NOT NULL,
    cursor        text NOT NULL,
    last_wanted   bigint NOT NULL,
    due_time      bigint,
    rest_until    bigint NOT NULL,
    sender        bigint,
    retry_size    bigint,
    failures      integer NOT NULL,
    missed        bigint NOT NULL,
    last_error    text NOT NULL,
    PRIMARY KEY (queue, name)
);
CREATE INDEX wq_outboxes_by_due_time ON wq_outboxes (due_time) WHERE due_time IS NOT NULL;

-- API keys. A revoked key's row stays, which keeps the server closed.
CREATE TABLE wq_keys (
    -- SHA-256 of the key.
    hash        bytea PRIMARY KEY,
    name        text NOT NULL,
    role        text NOT NULL,
    -- Folded names, one on each line. Empty for every queue.
    queues      text NOT NULL,
    create_time bigint NOT NULL,
    revoke_time bigint
);
