// Package postgres lets a command use a PostgreSQL database whose password it never holds.
//
// The command gets the URL with a password made for this run, and its host leads to a listener on loopback.
// For each connection, keygrant checks that password, logs in to the real server with
// the real one, and from then on copies bytes both ways without reading them.
//
// The login is written here, as pgx's pgconn always reads the caller's PG* variables
// and files, and none of those may have a say in where the password goes.
package postgres
