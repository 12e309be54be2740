-- `make demo` runs this beside a copy of tests/fixtures/events.lance, which Lance wrote.
.nullvalue NULL

.print "-- Create a table. Rows are durable in its WAL at once, and a flush makes them an SSTable."
.mode list
.headers off
SELECT lance_create('docs.lance', 'id INTEGER PRIMARY KEY, body TEXT, vec FLOAT[3]');
CREATE VIRTUAL TABLE docs USING lance('docs.lance');
INSERT INTO docs VALUES (1, 'first', '[1,0,0]'), (2, 'second', '[0,1,0]'), (3, 'third', '[0,0,1]');
SELECT format('Flushed %d rows.', lance_flush('docs') ->> '$[0].physical_rows');

.print "\n-- Flushed rows can still be changed. Each row says where it lies."
UPDATE docs SET body = 'edited' WHERE id = 1;
DELETE FROM docs WHERE id = 3;
.mode column
.headers on
SELECT *, _source FROM docs ORDER BY id;

.print "\n-- Flush again. The shard manifest lists both SSTables with their three sizes."
.mode list
.headers off
SELECT format('Flushed %d rows.', lance_flush('docs') ->> '$[0].physical_rows');
.mode column
.headers on
SELECT generation, in_memory_bytes, physical_rows, primary_key_bytes, compacted
FROM lance_sstables('docs.lance');

.print "\n-- Compact them into the base table, where every Lance reader sees them."
.mode list
.headers off
SELECT lance_compact('docs.lance');
.mode column
.headers on
SELECT *, _source FROM docs ORDER BY id;

.print "\n-- See what is no longer needed, and delete it. By default it would stay for 7 days."
SELECT kind, collectable, count(*) AS items FROM lance_garbage('docs.lance', '0s') GROUP BY 1, 2;
.mode list
.headers off
SELECT lance_vacuum('docs.lance', 'older_than=0s');

.print "\n-- The backlog of a table that Lance wrote. Before release 12 it measured no SSTable."
.mode column
.headers on
SELECT substr(shard_id, 1, 8) AS shard, pending_sstables, pending_unmeasured,
       pending_in_memory_bytes, unflushed_rows
FROM lance_shards('events.lance');

.print "\n-- Its feature flags: those that it sets, and those that would make us refuse a table."
SELECT bit, name, reader, writer, supported FROM lance_feature_flags('events.lance')
WHERE reader OR writer OR NOT supported;
