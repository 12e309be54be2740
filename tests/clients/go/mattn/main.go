// Usage: mattn LIBRARY TABLE
package main

import (
	"database/sql"
	"os"
	"strings"

	"clients/report"

	"github.com/mattn/go-sqlite3"
)

func main() {
	library, table := os.Args[1], os.Args[2]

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
	report.Check(db.Close())
}
