-- docs/architecture.md explains the tables. Times and durations are microseconds. Texts that may
-- hold NUL are blobs. The key of an item or a journal entry begins with its queue's key.

CREATE TABLE wq_store (
    last_queue_key INTEGER PRIMARY KEY
) STRICT;
INSERT INTO wq_store VALUES (0);

CREATE TABLE wq_queues (
    key            INTEGER PRIMARY KEY,
    id             BLOB NOT NULL UNIQUE,
    name           TEXT NOT NULL,
    -- NULL once the queue is deleted, while its rows are being removed.
    folded_name    TEXT UNIQUE,
    create_time    INTEGER NOT NULL,
    version        INTEGER NOT NULL,
    revision       INTEGER NOT NULL,
    -- None of the queue's timers is earlier.
    next_timer     INTEGER,
    -- Copies from the settings, for the view work_queues.
    dequeue_paused INTEGER NOT NULL,
    enqueue_paused INTEGER NOT NULL,
    description    TEXT,
    -- A workqueue.v1.Queue message.
    settings       BLOB NOT NULL
) STRICT;
CREATE INDEX wq_queues_by_timer ON wq_queues (next_timer) WHERE next_timer IS NOT NULL;

CREATE TABLE wq_journal (
    key      INTEGER PRIMARY KEY,
    nonce    INTEGER NOT NULL,
    format   INTEGER NOT NULL,
    counters BLOB NOT NULL,
    events   BLOB NOT NULL
) STRICT;

-- What rarely changes.
CREATE TABLE wq_item_bodies (
    key         INTEGER PRIMARY KEY,
    queue       INTEGER NOT NULL,
    id          BLOB NOT NULL,
    name        TEXT,
    reference   TEXT,
    batch       INTEGER,
    create_time INTEGER NOT NULL,
    input_hash  INTEGER NOT NULL,
    input       BLOB
) STRICT;
CREATE UNIQUE INDEX wq_items_by_id ON wq_item_bodies (queue, id);
CREATE INDEX wq_items_by_reference ON wq_item_bodies (queue, reference) WHERE reference IS NOT NULL;
CREATE INDEX wq_items_by_batch ON wq_item_bodies (batch) WHERE batch IS NOT NULL;

-- What changes. The defaults let an upsert name only the columns that it changes.
CREATE TABLE wq_items (
    key               INTEGER PRIMARY KEY,
    queue             INTEGER NOT NULL DEFAULT 0,
    lane              INTEGER,
    state             INTEGER NOT NULL DEFAULT 0,
    error_kind        INTEGER NOT NULL DEFAULT 0,
    priority          INTEGER NOT NULL DEFAULT 0,
    attempt           INTEGER NOT NULL DEFAULT 0,
    retry_count       INTEGER NOT NULL DEFAULT 0,
    requeue_count     INTEGER NOT NULL DEFAULT 0,
    failure_kind      INTEGER NOT NULL DEFAULT 0,
    sla_status        INTEGER NOT NULL DEFAULT 0,
    review_status     INTEGER NOT NULL DEFAULT 0,
    version           INTEGER NOT NULL DEFAULT 0,
    defer_time        INTEGER,
    due_time          INTEGER,
    risk_time         INTEGER,
    expire_time       INTEGER,
    start_time        INTEGER,
    finish_time       INTEGER,
    ready_time        INTEGER,
    timer             INTEGER,
    lease_expire_time INTEGER,
    lease_duration    INTEGER,
    lease_end         INTEGER,
    failed_in         INTEGER,
    standing          INTEGER,
    ready_batch       INTEGER,
    lease_secret      BLOB,
    request_id        BLOB,
    ready_rank        BLOB,
    trail             BLOB,
    open_reference    TEXT,
    ordering_key      TEXT,
    worker            TEXT,
    reviewer          TEXT,
    tags              TEXT,
    failure_code      BLOB,
    failure_message   BLOB,
    notes             BLOB,
    progress          BLOB,
    output            BLOB
) STRICT;
CREATE INDEX wq_items_by_lane ON wq_items (lane) WHERE lane IS NOT NULL;
CREATE INDEX wq_items_by_sla_lane ON wq_items (sla_status * 100 + lane) WHERE sla_status > 1;
CREATE INDEX wq_items_by_rank ON wq_items (ready_rank) WHERE ready_rank IS NOT NULL;
CREATE INDEX wq_items_by_ready_time ON wq_items (queue, ready_time) WHERE ready_time IS NOT NULL;
CREATE INDEX wq_items_by_timer ON wq_items (queue, timer) WHERE timer IS NOT NULL;
CREATE INDEX wq_items_by_request ON wq_items (queue, request_id) WHERE request_id IS NOT NULL;
CREATE INDEX wq_items_by_open_reference ON wq_items (queue, open_reference)
    WHERE open_reference IS NOT NULL;
CREATE INDEX wq_items_by_ordering_key ON wq_items (queue, ordering_key, standing)
    WHERE standing IS NOT NULL;
CREATE INDEX wq_items_by_ready_batch ON wq_items (ready_batch, substr(ready_rank, 1))
    WHERE ready_batch IS NOT NULL;

-- For each tag of each ready item: the queue, the tag and the item's rank.
CREATE TABLE wq_ready_tags (
    place BLOB PRIMARY KEY,
    item  INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- The references that outlast their items.
CREATE TABLE wq_tombstones (
    key        INTEGER PRIMARY KEY,
    queue      INTEGER NOT NULL,
    id         BLOB NOT NULL,
    reference  TEXT NOT NULL,
    input_hash INTEGER NOT NULL
) STRICT;
CREATE INDEX wq_tombstones_by_id ON wq_tombstones (queue, id);
CREATE INDEX wq_tombstones_by_reference ON wq_tombstones (queue, reference);

CREATE TABLE wq_batches (
    key         INTEGER PRIMARY KEY,
    queue       INTEGER NOT NULL,
    name        TEXT NOT NULL,
    sealed      INTEGER NOT NULL,
    stored      INTEGER NOT NULL,
    create_time INTEGER NOT NULL,
    finish_time INTEGER,
    counts      BLOB NOT NULL
) STRICT;
CREATE UNIQUE INDEX wq_batches_by_name ON wq_batches (queue, name);
CREATE INDEX wq_batches_empty ON wq_batches (create_time) WHERE stored = 0;

-- A queue's running totals at the start of each minute in which they changed.
CREATE TABLE wq_activity (
    key    INTEGER PRIMARY KEY,
    totals BLOB NOT NULL
) STRICT;

-- The events that an item's trail does not cover, or that have outlived the journal.
CREATE TABLE wq_history (
    item    INTEGER NOT NULL,
    version INTEGER NOT NULL,
    event   BLOB NOT NULL,
    PRIMARY KEY (item, version)
) STRICT;

CREATE TABLE wq_subscriptions (
    queue  INTEGER NOT NULL,
    name   TEXT NOT NULL,
    cursor TEXT NOT NULL,
    PRIMARY KEY (queue, name)
) STRICT;

-- How far each notification has got.
CREATE TABLE wq_outboxes (
    queue         INTEGER NOT NULL,
    name          TEXT NOT NULL,
    cursor        TEXT NOT NULL,
    last_wanted   INTEGER NOT NULL,
    due_time      INTEGER,
    rest_until    INTEGER NOT NULL,
    sender        INTEGER,
    retry_size    INTEGER,
    failures      INTEGER NOT NULL,
    missed        INTEGER NOT NULL,
    last_error    TEXT NOT NULL,
    PRIMARY KEY (queue, name)
) STRICT;
CREATE INDEX wq_outboxes_by_due_time ON wq_outboxes (due_time) WHERE due_time IS NOT NULL;

-- API keys. A revoked key's row stays, which keeps the server closed.
CREATE TABLE wq_keys (
    -- SHA-256 of the key.
    hash        BLOB PRIMARY KEY,
    name        TEXT NOT NULL,
    role        TEXT NOT NULL,
    -- Folded names, one on each line. Empty for every queue.
    queues      TEXT NOT NULL,
    create_time INTEGER NOT NULL,
    revoke_time INTEGER
) STRICT;
