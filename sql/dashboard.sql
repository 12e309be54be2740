-- Views over every Lance table whose uri is in `watched`. Safe to run again.
--
--   sqlite3 ops.db < sql/dashboard.sql
--   sqlite3 ops.db "INSERT INTO watched VALUES ('/data/events.lance')"
--
-- A connection that reads the views needs the extension and PRAGMA trusted_schema = ON.
-- What cannot be read is left out of the other views, and appears in `overview` and `problems`.

CREATE TABLE IF NOT EXISTS watched (uri TEXT PRIMARY KEY NOT NULL CHECK (instr(uri, char(0)) = 0));

SAVEPOINT views;

-- Earlier releases defined these two otherwise. Each is first made to exist, so that a copy of this
-- script that makes temporary views drops its own, and not those of the file.
CREATE VIEW IF NOT EXISTS problems AS SELECT 1;
CREATE VIEW IF NOT EXISTS overview AS SELECT 1;
DROP VIEW problems;
DROP VIEW overview;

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

-- One row for each shard that has unflushed rows, and has not been written to for an hour.
CREATE VIEW IF NOT EXISTS stranded_shards AS
SELECT watched.uri, shard.shard_id, shard.unflushed_rows, last.value AS written_at,
       format('%,d %s only in the WAL of shard %s, unseen by Lance''s readers, and nobody has '
              || 'written there since %s UTC', shard.unflushed_rows,
              iif(shard.unflushed_rows = 1, 'row is', 'rows are'), shard.shard_id,
              strftime('%Y-%m-%d %H:%M', last.value)) AS message
FROM watched CROSS JOIN lance_shards(watched.uri) AS shard
CROSS JOIN json_each((
  SELECT json_array(max(written_at)) FROM lance_wal(watched.uri) AS entry
  WHERE entry.shard_id = shard.shard_id AND entry.on_error = 'skip')) AS last
WHERE shard.on_error = 'skip' AND shard.unflushed_rows > 0
  AND unixepoch(last.value) < unixepoch('now', '-1 hour');

-- One row for each problem found.
CREATE VIEW IF NOT EXISTS problems AS
SELECT watched.uri, problem.*
FROM watched CROSS JOIN lance_check(watched.uri) AS problem
UNION ALL
SELECT uri, 'warning', 'rows_stranded', NULL, message FROM stranded_shards;

-- One row for each thing worth doing.
CREATE VIEW IF NOT EXISTS advice AS
SELECT watched.uri, step.*
FROM watched CROSS JOIN lance_advice(watched.uri) AS step
WHERE step.on_error = 'skip';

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
       coalesce(findings ->> 'severity', iif(stranded IS NULL, 'ok', 'warning')) AS status,
       coalesce(findings ->> 'message', stranded) AS problem,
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
       coalesce(findings ->> 'code', iif(stranded IS NULL, NULL, 'rows_stranded')) AS problem_code
FROM (
  SELECT named.uri, named.uri AS uri_read, named.name, findings.value AS findings,
         shards.value AS shards, stranded.value AS stranded,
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
    FROM lance_shards(named.uri) WHERE on_error = 'skip')) AS shards
  CROSS JOIN json_each(json_array(iif(
    findings.value ->> 'code' IS NULL AND shards.value ->> 'unflushed' IS NOT 0,
    (SELECT message FROM stranded_shards WHERE stranded_shards.uri = named.uri
     ORDER BY written_at LIMIT 1),
    NULL))) AS stranded);

-- One row for each watched table: its newest version, and the sums of its advice. A step that could
-- not be planned leaves those sums unknown.
CREATE VIEW IF NOT EXISTS upkeep AS
SELECT watched.uri,
       (SELECT mem_wal FROM lance_tables(watched.uri)
        WHERE on_error = 'skip' AND readable AND newest.value ->> 'readable') AS mem_wal,
       newest.value ->> 'rows' AS row_count,
       (SELECT nullif(count(*), 0) FROM lance_versions(watched.uri) WHERE on_error = 'skip')
         AS versions,
       newest.value ->> 'fragments' AS fragments,
       newest.value ->> 'bytes' AS data_bytes,
       iif(newest.value ->> 'readable' AND steps.value ->> 'planned', steps.value ->> 'freed', NULL)
         AS freeable_bytes,
       iif(newest.value ->> 'readable' AND steps.value ->> 'planned', steps.value ->> 'waiting', NULL)
         AS waiting_bytes,
       steps.value ->> 'actions' AS actions
FROM watched
CROSS JOIN json_each((
  SELECT json_array(json_object(
    'rows', row_count, 'fragments', fragments, 'bytes', data_bytes,
    'readable', EXISTS (SELECT 1 FROM lance_schema(watched.uri) WHERE on_error = 'skip')))
  FROM (SELECT 1) LEFT JOIN (
    SELECT row_count, fragments, data_bytes FROM lance_versions(watched.uri)
    WHERE on_error = 'skip' ORDER BY version DESC LIMIT 1))) AS newest
CROSS JOIN json_each((
  SELECT json_array(json_object(
    'planned', total(action IN ('vacuum', 'cleanup') AND freed_bytes IS NULL) = 0,
    'freed', coalesce(sum(freed_bytes), 0), 'waiting', coalesce(sum(waiting_bytes), 0),
    'actions', replace(group_concat(DISTINCT action), ',', ', ')))
  FROM lance_advice(watched.uri) WHERE on_error = 'skip')) AS steps;

RELEASE views;
