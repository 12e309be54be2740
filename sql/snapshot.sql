-- Appends the views of dashboard.sql to plain tables in the database attached as `history`, which
-- any SQLite can then read without the extension. Each run adds one snapshot, whole or not at all.
--
--   sqlite3 -bail ops.db '.load build/lance' 'PRAGMA trusted_schema = ON' \
--       "ATTACH 'history.db' AS history" '.read sql/snapshot.sql'
--
-- Do not give the SQL with -cmd: with -bail, the 3.53 shell then exits before it reads its input.

-- One row for each run, which tells "no problems" from "no snapshot".
CREATE TABLE IF NOT EXISTS history.snapshots (
  captured_at TEXT NOT NULL,
  watched_tables INTEGER NOT NULL
);

CREATE TABLE IF NOT EXISTS history.backlog_history (
  captured_at TEXT NOT NULL,
  uri TEXT NOT NULL,
  shard_id TEXT,
  manifest_version INTEGER,
  writer_epoch INTEGER,
  status TEXT,
  shard_spec_id INTEGER,
  shard_value TEXT,
  current_generation INTEGER,
  replay_after_wal_entry_position INTEGER,
  wal_entry_position_last_seen INTEGER,
  compacted_generation INTEGER,
  sstables INTEGER,
  pending_sstables INTEGER,
  pending_unmeasured INTEGER,
  pending_in_memory_bytes INTEGER,
  pending_physical_rows INTEGER,
  pending_primary_key_bytes INTEGER,
  updated_at TEXT,
  wal_tail_position INTEGER,
  unflushed_rows INTEGER
);
CREATE INDEX IF NOT EXISTS history.backlog_by_time ON backlog_history (captured_at);

CREATE TABLE IF NOT EXISTS history.sstables_history (
  captured_at TEXT NOT NULL,
  uri TEXT NOT NULL,
  shard_id TEXT,
  manifest_version INTEGER,
  writer_epoch INTEGER,
  generation INTEGER,
  path TEXT,
  in_memory_bytes INTEGER,
  physical_rows INTEGER,
  primary_key_bytes INTEGER,
  compacted INTEGER,
  disk_bytes INTEGER,
  live_rows INTEGER,
  flushed_at TEXT
);
CREATE INDEX IF NOT EXISTS history.sstables_by_time ON sstables_history (captured_at);

CREATE TABLE IF NOT EXISTS history.flags_history (
  captured_at TEXT NOT NULL,
  uri TEXT NOT NULL,
  version INTEGER,
  bit INTEGER,
  value INTEGER,
  name TEXT,
  reader INTEGER,
  writer INTEGER,
  supported INTEGER,
  description TEXT
);
CREATE INDEX IF NOT EXISTS history.flags_by_time ON flags_history (captured_at);

CREATE TABLE IF NOT EXISTS history.storage_history (
  captured_at TEXT NOT NULL,
  uri TEXT NOT NULL,
  kind TEXT,
  state TEXT,
  files INTEGER,
  size_bytes INTEGER,
  unsized_files INTEGER
);
CREATE INDEX IF NOT EXISTS history.storage_by_time ON storage_history (captured_at);

CREATE TABLE IF NOT EXISTS history.problems_history (
  captured_at TEXT NOT NULL,
  uri TEXT NOT NULL,
  severity TEXT,
  code TEXT,
  path TEXT,
  message TEXT
);
CREATE INDEX IF NOT EXISTS history.problems_by_time ON problems_history (captured_at);

CREATE TABLE IF NOT EXISTS history.overview_history (
  captured_at TEXT NOT NULL,
  uri TEXT NOT NULL,
  name TEXT,
  status TEXT,
  problem TEXT,
  pending_sstables INTEGER,
  pending_unmeasured INTEGER,
  unflushed_rows INTEGER,
  disk_bytes INTEGER,
  collectable_bytes INTEGER,
  problem_code TEXT
);
CREATE INDEX IF NOT EXISTS history.overview_by_time ON overview_history (captured_at);

-- The trigger makes the snapshot one statement. BEGIN and COMMIT around several would not do: the
-- shell goes on after an error, and would commit a part.
CREATE TEMP TRIGGER IF NOT EXISTS take_snapshot AFTER INSERT ON history.snapshots
BEGIN
  INSERT INTO backlog_history
  SELECT new.captured_at, uri, shard_id, manifest_version, writer_epoch, status, shard_spec_id,
         shard_value, current_generation, replay_after_wal_entry_position,
         wal_entry_position_last_seen, compacted_generation, sstables, pending_sstables,
         pending_unmeasured, pending_in_memory_bytes, pending_physical_rows,
         pending_primary_key_bytes, updated_at, wal_tail_position, unflushed_rows
  FROM backlog;

  INSERT INTO sstables_history
  SELECT new.captured_at, uri, shard_id, manifest_version, writer_epoch, generation, path,
         in_memory_bytes, physical_rows, primary_key_bytes, compacted, disk_bytes, live_rows,
         flushed_at
  FROM sstables;

  INSERT INTO flags_history
  SELECT new.captured_at, uri, version, bit, value, name, reader, writer, supported, description
  FROM flags;

  INSERT INTO storage_history
  SELECT new.captured_at, uri, kind, state, files, size_bytes, unsized_files
  FROM storage;

  INSERT INTO problems_history
  SELECT new.captured_at, uri, severity, code, path, message
  FROM problems;

  INSERT INTO overview_history
  SELECT new.captured_at, uri, name, status, problem, pending_sstables, pending_unmeasured,
         unflushed_rows, disk_bytes, collectable_bytes, problem_code
  FROM overview;
END;

INSERT INTO history.snapshots
SELECT strftime('%Y-%m-%dT%H:%M:%fZ', 'now'), count(*) FROM watched;

DROP TRIGGER temp.take_snapshot;
