// Package report prints query results in the form that the tests compare.
package report

import (
	"database/sql"
	"fmt"
	"log"
	"strings"
)

// Check ends the program on an error.
func Check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Show prints a line for each row of the query.
func Show(db *sql.DB, query string, parameters ...any) {
	rows, err := db.Query(query, parameters...)
	Check(err)
	columns, err := rows.Columns()
	Check(err)
	for rows.Next() {
		values := make([]any, len(columns))
		for i := range values {
			values[i] = &values[i]
		}
		Check(rows.Scan(values...))
		cells := make([]string, len(values))
		for i, value := range values {
			cells[i] = "NULL"
			if value != nil {
				cells[i] = fmt.Sprint(value)
			}
		}
		fmt.Println(strings.Join(cells, "|"))
	}
	Check(rows.Err())
}
