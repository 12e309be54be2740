// Usage: node client.cjs LIBRARY TABLE NEW_TABLE
"use strict";

const Database = require("better-sqlite3");

const [library, table, newTable] = process.argv.slice(2);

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

db.prepare("SELECT lance_create(?, 'id INTEGER PRIMARY KEY, body TEXT')").get(newTable);
db.exec(`CREATE VIRTUAL TABLE docs USING lance('${newTable.replaceAll("'", "''")}')`);
db.prepare("INSERT INTO docs VALUES (?, ?), (?, ?)").run(1, "first", 2, "second");
db.prepare("SELECT lance_flush('docs')").get();
show("SELECT id, body FROM docs ORDER BY id");
show("SELECT lance_compact(?)", newTable);
