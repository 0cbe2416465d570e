// Command pgx prints the name of the database that a URL leads to.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/jackc/pgx/v5"
)

func main() {
	ctx, name := context.Background(), ""
	conn, err := pgx.Connect(ctx, os.Args[1])
	if err == nil {
		err = conn.QueryRow(ctx, "select current_database()").Scan(&name)
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("pgx", name)
}
