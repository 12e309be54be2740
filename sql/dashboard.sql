-- Views over every Lance table whose uri is in `watched`. Safe to run again.
--
--   sqlite3 ops.db < sql/dashboard.sql
--   sqlite3 ops.db "INSERT INTO watched VALUES ('/data/events.lance')"
--
-- A connection that reads the views needs the extension and PRAGMA trusted_schema = ON.
-- What cannot be read is left out of the other views, and appears in `overview` and `problems`.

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

-- A name for each watched table that no other has: its last part, after the nearest directory that
-- tells it from the rest, or else its whole uri.
CREATE VIEW IF NOT EXISTS watched_names AS
WITH RECURSIVE
  parts(uri, depth, part, rest) AS (
    SELECT uri, 0, '', rtrim(uri, '/') FROM watched
    UNION ALL
    -- Trimming every character but the slash off the end leaves the parent directory.
    SELECT uri, depth + 1, substr(rest, length(rtrim(rest, replace(rest, '/', ''))) + 1),
           rtrim(rtrim(rest, replace(rest, '/', '')), '/')
    FROM parts WHERE rest <> ''),
  stems(uri, stem) AS (
    SELECT uri, iif(part GLOB '?*.lance', substr(part, 1, length(part) - 6), part)
    FROM parts WHERE depth = 1),
  candidates(uri, rank, name) AS (
    SELECT uri, depth, iif(depth = 1, '', part || iif(depth = 2, '/', '/…/')) || stem
    FROM parts JOIN stems USING (uri) WHERE depth > 0
    UNION ALL
    SELECT uri, 1000000, uri FROM watched),
  unshared(uri, rank, name) AS (
    SELECT uri, min(rank), name FROM candidates GROUP BY name HAVING count(DISTINCT uri) = 1)
SELECT uri, coalesce(name, uri) AS name
FROM watched LEFT JOIN (SELECT uri, name, min(rank) FROM unshared GROUP BY uri) USING (uri);

-- One row for each watched table, broken or not. A figure is NULL unless all of it could be read.
-- Each json_each holds the result of one look at storage, which SQLite would otherwise repeat for
-- every column that uses it.
CREATE VIEW IF NOT EXISTS overview AS
SELECT uri, name,
       coalesce(findings ->> 'severity', 'ok') AS status,
       findings ->> 'message' AS problem,
       iif(shards_known, shards ->> 'pending', NULL) AS pending_sstables,
       iif(shards_known, shards ->> 'unmeasured', NULL) AS pending_unmeasured,
       iif(shards_known AND NOT findings ->> 'hides_wal', shards ->> 'unflushed', NULL)
         AS unflushed_rows,
       (SELECT iif(count(size_bytes) = count(*), sum(size_bytes), NULL) FROM lance_files(uri_read)
        WHERE on_error = 'skip' AND state <> 'missing') AS disk_bytes,
       iif(shards_known,
           (SELECT iif(count(size_bytes) = count(*), coalesce(sum(size_bytes), 0), NULL)
            FROM lance_garbage(uri_read) WHERE on_error = 'skip' AND collectable),
           NULL) AS collectable_bytes,
       findings ->> 'code' AS problem_code
FROM (
  SELECT named.uri, named.uri AS uri_read, named.name, findings.value AS findings,
         shards.value AS shards,
         shards.value ->> 'readable' AND NOT findings.value ->> 'hides_shards' AS shards_known
  FROM watched_names AS named
  CROSS JOIN json_each((
    -- 'error' sorts before 'warning', and min() takes the message from the same row.
    SELECT json_array(json_object(
      'severity', min(severity), 'code', code, 'message', message,
      'hides_shards', total(code IN ('table_unreadable', 'file_unreadable',
        'mem_wal_index_unreadable', 'shard_manifest_missing', 'shard_manifest_unreadable')) > 0,
      'hides_wal', total(code IN ('wal_gap', 'wal_entry_unreadable')) > 0))
    FROM lance_check(named.uri))) AS findings
  CROSS JOIN json_each((
    SELECT json_array(json_object(
      'readable', EXISTS (SELECT 1 FROM lance_schema(named.uri) WHERE on_error = 'skip'),
      'pending', coalesce(sum(pending_sstables), 0),
      'unmeasured', coalesce(sum(pending_unmeasured), 0),
      'unflushed', iif(count(unflushed_rows) = count(*), coalesce(sum(unflushed_rows), 0), NULL)))
    FROM lance_shards(named.uri) WHERE on_error = 'skip')) AS shards);
