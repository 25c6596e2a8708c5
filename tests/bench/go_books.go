// The books example in Go, on pgx, which prepares each statement once for a connection.
// It takes the port, and reads the database's URI from the file "database".
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v4"
	"github.com/jackc/pgx/v4/pgxpool"
)

const oneSQL = "SELECT id, title, copies FROM books WHERE id = $1"
const pageSQL = "SELECT id, title, copies FROM books WHERE id > $1 ORDER BY id LIMIT 20"

type book struct {
	ID     int32  `json:"id"`
	Title  string `json:"title"`
	Copies int32  `json:"copies"`
}

type about struct {
	Service string `json:"service"`
	Version int    `json:"version"`
}

var pool *pgxpool.Pool

// With a request's context, pgx would watch it from another goroutine during each query.
var background = context.Background()

// As html.EscapeString, but with eagerd's entities. html/template is several times slower.
var escaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;", "'", "&#39;")

func send(w http.ResponseWriter, contentType string, body []byte) error {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.Write(body)
	return nil
}

func sendJSON(w http.ResponseWriter, value any) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	return send(w, "application/json", bytes.TrimSpace(text.Bytes()))
}

func find(first, count int) ([]book, error) {
	db, err := pool.Acquire(background)
	if err != nil {
		return nil, err
	}
	defer db.Release()
	books := make([]book, count)
	for i := 0; i < count && err == nil; i++ {
		one := &books[i]
		err = db.QueryRow(background, oneSQL, first+i).Scan(&one.ID, &one.Title, &one.Copies)
	}
	return books, err
}

func table(w http.ResponseWriter, after int) error {
	rows, err := pool.Query(background, pageSQL, after)
	if err != nil {
		return err
	}
	defer rows.Close()
	page := bytes.NewBufferString("<!DOCTYPE html><title>Books</title><table>\n")
	var one book
	for rows.Next() && rows.Scan(&one.ID, &one.Title, &one.Copies) == nil {
		fmt.Fprintf(page, "<tr><td>%d<td>%s<td>%d\n", one.ID, escaper.Replace(one.Title), one.Copies)
	}
	if rows.Err() != nil {
		return rows.Err()
	}
	page.WriteString("</table>\n")
	return send(w, "text/html; charset=utf-8", page.Bytes())
}

func route(w http.ResponseWriter, r *http.Request) error {
	first, rest, _ := strings.Cut(r.URL.Path[1:], "/")
	if first == "about" {
		return sendJSON(w, about{"books", 1})
	}
	if first == "table" {
		after, err := strconv.Atoi(r.URL.Query().Get("after"))
		if err != nil {
			return err
		}
		return table(w, after)
	}
	id, err := strconv.Atoi(first)
	count := 1
	if err == nil && rest == "series" {
		count, err = strconv.Atoi(r.URL.Query().Get("count"))
	}
	if err != nil || count < 1 || count > 100 {
		return errors.New("a bad number")
	}
	books, err := find(id, count)
	if err != nil {
		return err
	}
	if rest == "series" {
		return sendJSON(w, books)
	}
	return sendJSON(w, books[0])
}

func serve(w http.ResponseWriter, r *http.Request) {
	if err := route(w, r); errors.Is(err, pgx.ErrNoRows) {
		http.NotFound(w, r)
	} else if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

func main() {
	uri, err := os.ReadFile("database")
	if err == nil {
		pool, err = pgxpool.Connect(background, string(uri))
	}
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], http.HandlerFunc(serve)))
}
