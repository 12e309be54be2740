// Usage: node client.cjs LIBRARY TABLE
"use strict";

const Database = require("better-sqlite3");

const [library, table] = process.argv.slice(2);

const db = new Database(":memory:");
db.loadExtension(library);
db.defaultSafeIntegers();

function show(sql, ...parameters) {
  for (const row of db.prepare(sql).raw().all(parameters)) {
    console.log(row.map((value) => value ?? "NULL").join("|"));
  }
}

show("SELECT shard_id, generation, in_memory_bytes FROM lance_sstables(?)", table);
show("SELECT bit, name, supported FROM lance_feature_flags(?)", table);

db.exec(`CREATE VIRTUAL TABLE events USING lance_memtable('${table.replaceAll("'", "''")}')`);
db.prepare("INSERT INTO events(event_id, kind) VALUES (?, ?)").run(900001, "click");
show("SELECT lance_flush('events')");
