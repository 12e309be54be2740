-- The watched tables of dashboard.sql in Prometheus's text format, a line a row. What is unknown
-- has no sample.
--
--   sqlite3 -bail -list -noheader ops.db '.load build/lance' 'PRAGMA trusted_schema = ON' \
--       '.read sql/metrics.sql'

WITH
  metrics(rank, name, help) AS (VALUES
    (0, 'lance_status', '0 if the table is sound, 1 with a warning, 2 with an error.'),
    (1, 'lance_pending_sstables', 'SSTables that wait for compaction.'),
    (2, 'lance_pending_unmeasured', 'Pending SSTables whose size was not recorded.'),
    (3, 'lance_unflushed_rows', 'Rows that are only in the WAL.'),
    (4, 'lance_base_rows', 'Live rows of the base table.'),
    (5, 'lance_versions', 'Versions that have not been cleaned up.'),
    (6, 'lance_fragments', 'Fragments of the newest version.'),
    (7, 'lance_disk_bytes', 'The size of all files.'),
    (8, 'lance_freeable_bytes', 'What upkeep would free now.'),
    (9, 'lance_waiting_bytes', 'What else upkeep will free after the grace period.')),
  -- Each view is read once. The figures are in the order of the ranks above.
  tables(label, figures) AS MATERIALIZED (
    SELECT replace(replace(replace(uri, '\', '\\'), '"', '\"'), char(10), '\n'),
           json_array(CASE status WHEN 'ok' THEN 0 WHEN 'warning' THEN 1 ELSE 2 END,
                      pending_sstables, pending_unmeasured, unflushed_rows, row_count, versions,
                      fragments, disk_bytes, freeable_bytes, waiting_bytes)
    FROM overview CROSS JOIN upkeep USING (uri)),
  lines(rank, part, line) AS (
    SELECT rank, 0, '# HELP ' || name || ' ' || help FROM metrics
    UNION ALL
    SELECT rank, 1, '# TYPE ' || name || ' gauge' FROM metrics
    UNION ALL
    SELECT rank, 2, name || '{uri="' || label || '"} ' || (figures ->> rank)
    FROM metrics CROSS JOIN tables WHERE figures ->> rank IS NOT NULL)
SELECT line FROM lines ORDER BY rank, part, line;
