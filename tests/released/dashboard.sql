-- Views over every Lance table whose uri is in `watched`. Safe to run again.
--
--   sqlite3 ops.db < sql/dashboard.sql
--   sqlite3 ops.db "INSERT INTO watched VALUES ('/data/events.lance')"
--
-- A connection that reads the views needs the extension and PRAGMA trusted_schema = ON.
-- What cannot be read is left out of the other views, and appears in `problems`.

CREATE TABLE IF NOT EXISTS watched (uri TEXT PRIMARY KEY NOT NULL CHECK (instr(uri, char(0)) = 0));

-- One row for each shard.
CREATE VIEW IF NOT EXISTS backlog AS
SELECT watched.uri, shard.*
FROM watched CROSS JOIN lance_shards(watched.uri) AS shard
WHERE shard.on_error = 'skip';

-- One row for each SSTable that a shard lists.
CREATE VIEW IF NOT EXISTS sstables AS
SELECT watched.uri, sstable.*
FROM watched CROSS JOIN lance_sstables(watched.uri) AS sstable
WHERE sstable.on_error = 'skip';

-- One row for each feature flag, set or not.
CREATE VIEW IF NOT EXISTS flags AS
SELECT watched.uri, flag.*
FROM watched CROSS JOIN lance_feature_flags(watched.uri) AS flag
WHERE flag.on_error = 'skip';

-- One row for each kind and state of file. `size_bytes` leaves out the `unsized_files`.
CREATE VIEW IF NOT EXISTS storage AS
SELECT watched.uri, file.kind, file.state, count(*) AS files, sum(file.size_bytes) AS size_bytes,
       count(*) - count(file.size_bytes) AS unsized_files
FROM watched CROSS JOIN lance_files(watched.uri) AS file
WHERE file.on_error = 'skip'
GROUP BY watched.uri, file.kind, file.state;

-- One row for each problem found.
CREATE VIEW IF NOT EXISTS problems AS
SELECT watched.uri, problem.*
FROM watched CROSS JOIN lance_check(watched.uri) AS problem;
