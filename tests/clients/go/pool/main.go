// Usage: pool LIBRARY DATABASE REQUESTS
//
// Does what orders_app.py does, from goroutines that share a pool, and prints the late orders.
package main

import (
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"sync"
	"time"

	"clients/report"

	"github.com/mattn/go-sqlite3"
)

const workers = 4

func settle(db *sql.DB, batch int) {
	first := 3*batch + 1
	placed := time.Date(2026, 3, 4, 10, batch, 0, 0, time.UTC)
	transaction, err := db.Begin()
	report.Check(err)
	run := func(statement string, parameters ...any) {
		_, err := transaction.Exec(statement, parameters...)
		report.Check(err)
	}
	for place, price := range []string{"4.50", "9.75", "100.25"} {
		run("INSERT INTO orders(id, batch, placed, price) VALUES (?, ?, ?, ?)",
			first+place, batch, placed.Add(time.Duration(place)*time.Second), price)
	}
	run("UPDATE orders SET state = 'paid' WHERE batch = ? AND price > ?", batch, 9.5)
	run("DELETE FROM orders WHERE batch = ? AND price < ?", batch, 5)
	run("UPDATE orders SET price = price + 1 WHERE id = 0")
	report.Check(transaction.Commit())

	var refusal sqlite3.Error
	_, err = db.Exec("INSERT INTO orders(id) VALUES (?)", first+1)
	if !errors.As(err, &refusal) || refusal.ExtendedCode != sqlite3.ErrConstraintPrimaryKey {
		log.Fatal("a duplicate gave ", err)
	}
	var late string
	report.Check(db.QueryRow("SELECT group_concat(id) FROM orders WHERE batch = ? AND placed > ?",
		batch, placed.Add(time.Second)).Scan(&late))
	fmt.Println(late)
}

func main() {
	library, database := os.Args[1], os.Args[2]
	requests, err := strconv.Atoi(os.Args[3])
	report.Check(err)

	sql.Register("lance", &sqlite3.SQLiteDriver{Extensions: []string{library}})
	db, err := sql.Open("lance", database+"?_busy_timeout=60000")
	report.Check(err)

	var group sync.WaitGroup
	for worker := 0; worker < workers; worker++ {
		group.Add(1)
		go func(worker int) {
			defer group.Done()
			for batch := worker; batch < requests; batch += workers {
				settle(db, batch)
			}
		}(worker)
	}
	group.Wait()
	report.Check(db.Close())
}
