// Usage: mattn LIBRARY TABLE NEW_TABLE
package main

import (
	"database/sql"
	"os"
	"strings"

	"clients/report"

	"github.com/mattn/go-sqlite3"
)

func main() {
	library, table, newTable := os.Args[1], os.Args[2], os.Args[3]

	sql.Register("lance", &sqlite3.SQLiteDriver{Extensions: []string{library}})
	db, err := sql.Open("lance", ":memory:")
	report.Check(err)
	db.SetMaxOpenConns(1)

	report.Show(db, "SELECT shard_id, generation, in_memory_bytes FROM lance_sstables(?)", table)
	report.Show(db, "SELECT bit, name, supported FROM lance_feature_flags(?)", table)

	quoted := strings.ReplaceAll(table, "'", "''")
	_, err = db.Exec("CREATE VIRTUAL TABLE events USING lance_memtable('" + quoted + "')")
	report.Check(err)
	_, err = db.Exec("INSERT INTO events(event_id, kind) VALUES (?, ?)", 900001, "click")
	report.Check(err)
	report.Show(db, "SELECT lance_flush('events')")

	var result string
	columns := "id INTEGER PRIMARY KEY, body TEXT"
	report.Check(db.QueryRow("SELECT lance_create(?, ?)", newTable, columns).Scan(&result))
	quoted = strings.ReplaceAll(newTable, "'", "''")
	_, err = db.Exec("CREATE VIRTUAL TABLE docs USING lance('" + quoted + "')")
	report.Check(err)
	_, err = db.Exec("INSERT INTO docs VALUES (?, ?), (?, ?)", 1, "first", 2, "second")
	report.Check(err)
	report.Check(db.QueryRow("SELECT lance_flush('docs')").Scan(&result))
	report.Show(db, "SELECT id, body FROM docs ORDER BY id")
	report.Show(db, "SELECT lance_compact(?)", newTable)
	report.Check(db.Close())
}
