// Usage: modernc SNAPSHOT QUERY...
//
// The driver of Grafana's SQLite plugin. It cannot load extensions.
package main

import (
	"database/sql"
	"os"

	"clients/report"

	_ "modernc.org/sqlite"
)

func main() {
	db, err := sql.Open("sqlite", os.Args[1]+"?_pragma=query_only(1)")
	report.Check(err)
	for _, query := range os.Args[2:] {
		report.Show(db, query)
	}
	report.Check(db.Close())
}
