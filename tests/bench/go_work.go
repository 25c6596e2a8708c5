// Go's net/http, with the routes of eagerd's example module and of mod_work.c.
// It takes the port, and for TLS the files of a certificate and a key.
package main

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"
)

var filler []byte
var fill sync.Once

func number(r *http.Request, name string) int {
	value, _ := strconv.Atoi(r.URL.Query().Get(name))
	return value
}

func text(w http.ResponseWriter, format string, values ...any) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	fmt.Fprintf(w, format, values...)
}

// Not made at the start, where it would count as the idle server's memory.
func filled(size int) []byte {
	fill.Do(func() { filler = bytes.Repeat([]byte("x"), 16<<20) })
	return filler[:size]
}

func hello(w http.ResponseWriter, r *http.Request) {
	text(w, "Hello, World!")
}

func sleep(w http.ResponseWriter, r *http.Request) {
	ms := number(r, "ms")
	time.Sleep(time.Duration(ms) * time.Millisecond)
	text(w, "Slept %d ms\n", ms)
}

func sendBytes(w http.ResponseWriter, r *http.Request) {
	size := number(r, "size")
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.Itoa(size))
	w.Write(filled(size))
}

// One allocation of the right size, which is much faster than io.ReadAll.
func findMark(w http.ResponseWriter, r *http.Request) {
	body := make([]byte, r.ContentLength)
	if _, err := io.ReadFull(r.Body, body); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	text(w, "%d", bytes.IndexByte(body, '!'))
}

func main() {
	http.HandleFunc("/hello", hello)
	http.HandleFunc("/sleep", sleep)
	http.HandleFunc("/bytes", sendBytes)
	http.HandleFunc("/find", findMark)
	address := "127.0.0.1:" + os.Args[1]
	if len(os.Args) > 2 {
		log.Fatal(http.ListenAndServeTLS(address, os.Args[2], os.Args[3], nil))
	}
	log.Fatal(http.ListenAndServe(address, nil))
}
