-- `make demo` runs this beside a copy of tests/fixtures/events.lance, which Lance wrote.
.mode box
.nullvalue NULL

.print "The SSTables of each shard. Releases before Lance 12 recorded no sizes: those are NULL."
SELECT substr(shard_id, 1, 8) AS shard, generation, in_memory_bytes, physical_rows,
       primary_key_bytes, compacted
FROM lance_sstables('events.lance');

.print "\nWhat waits in each shard, for compaction and for a flush."
SELECT substr(shard_id, 1, 8) AS shard, pending_sstables, pending_unmeasured,
       pending_in_memory_bytes, unflushed_rows
FROM lance_shards('events.lance');

.print "\nFeature flags: those that the table sets for readers and writers, and those we support."
SELECT bit, name, reader, writer, supported FROM lance_feature_flags('events.lance');

.print "\nInsert two rows. They are durable in the shard's write-ahead log."
CREATE VIRTUAL TABLE events USING lance_memtable('events.lance');
INSERT INTO events(event_id, kind, user_id, amount, occurred_at)
VALUES (900002, 'click', 7, NULL, '2026-03-02 18:00:00'),
       (900003, 'purchase', 7, 19.99, '2026-03-02 18:00:30');
SELECT substr(_shard_id, 1, 8) AS shard, * FROM events WHERE event_id > 900000;

.print "\nFlush them to an SSTable, which Lance can scan and compact."
.mode list
.headers off
SELECT lance_flush('events');

.print "\nThe shard's manifest now ends with the new, measured entry."
.mode box
SELECT substr(shard_id, 1, 8) AS shard, generation, in_memory_bytes, physical_rows,
       primary_key_bytes, compacted
FROM lance_sstables('events.lance')
WHERE shard_id = (SELECT shard_id FROM lance_shards('events.lance') WHERE shard_value = 2);
