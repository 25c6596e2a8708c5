// Go's net/http, with the routes of eagerd's example and events modules and of mod_work.c.
// It takes the port, and for TLS the files of a certificate and a key.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"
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
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	io.WriteString(w, "Hello, World!")
}

func sleep(w http.ResponseWriter, r *http.Request) {
	ms := number(r, "ms")
	time.Sleep(time.Duration(ms) * time.Millisecond)
	text(w, "Slept %d ms\n", ms)
}

func send(w http.ResponseWriter, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.Write(body)
}

func sendBytes(w http.ResponseWriter, r *http.Request) {
	send(w, "application/octet-stream", filled(number(r, "size")))
}

// One allocation of the right size, which is much faster than io.ReadAll.
func wholeBody(r *http.Request) []byte {
	body := make([]byte, r.ContentLength)
	size, _ := io.ReadFull(r.Body, body)
	return body[:size]
}

func findMark(w http.ResponseWriter, r *http.Request) {
	text(w, "%d", bytes.IndexByte(wholeBody(r), '!'))
}

var pieces = sync.Pool{New: func() any { return new([32768]byte) }}

func readToMark(w http.ResponseWriter, r *http.Request) {
	piece := pieces.Get().(*[32768]byte)
	defer pieces.Put(piece)
	found, offset, size := -1, 0, 0
	for err := error(nil); err == nil; offset += size {
		size, err = r.Body.Read(piece[:])
		if mark := bytes.IndexByte(piece[:size], '!'); mark >= 0 && found < 0 {
			found = offset + mark
		}
	}
	text(w, "%d", found)
}

// Each write is flushed, since eagerd holds none back either.
func repeat(w http.ResponseWriter, contentType string, piece []byte, count int) {
	w.Header().Set("Content-Type", contentType)
	for ; count > 0; count-- {
		w.Write(piece)
		w.(http.Flusher).Flush()
	}
}

func stream(w http.ResponseWriter, r *http.Request) {
	repeat(w, "application/octet-stream", filled(number(r, "size")), number(r, "count"))
}

func events(w http.ResponseWriter, r *http.Request) {
	repeat(w, "text/event-stream", []byte("data: tick\n\n"), number(r, "count"))
}

func form(w http.ResponseWriter, r *http.Request) {
	r.ParseForm()
	length := 0
	for _, value := range r.PostForm["item"] {
		length += len(value)
	}
	text(w, "%d", length)
}

func upload(w http.ResponseWriter, r *http.Request) {
	if _, file, err := r.FormFile("file"); err == nil {
		text(w, "%d", file.Size)
	}
}

func echoJSON(w http.ResponseWriter, r *http.Request) {
	var document struct {
		Items   any `json:"items"`
		Version int `json:"version"`
	}
	json.Unmarshal(wholeBody(r), &document)
	reply, _ := json.Marshal(document)
	send(w, "application/json", reply)
}

var escaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;", "'", "&#39;")

func escape(w http.ResponseWriter, r *http.Request) {
	send(w, "text/html", []byte(escaper.Replace(string(wholeBody(r)))))
}

var listeners sync.Map // of chan []byte

func listen(w http.ResponseWriter, r *http.Request) {
	queue := make(chan []byte, 256)
	listeners.Store(queue, nil)
	defer listeners.Delete(queue)
	w.Header().Set("Content-Type", "text/event-stream")
	for {
		w.(http.Flusher).Flush()
		select {
		case event := <-queue:
			w.Write(event)
		case <-r.Context().Done():
			return
		}
	}
}

func publish(w http.ResponseWriter, r *http.Request) {
	event, reached := []byte("data: "+r.FormValue("text")+"\n\n"), 0
	listeners.Range(func(queue, _ any) bool {
		queue.(chan []byte) <- event
		reached++
		return true
	})
	text(w, "sent to %d\n", reached)
}

func main() {
	http.HandleFunc("/hello", hello)
	http.HandleFunc("/sleep", sleep)
	http.HandleFunc("/bytes", sendBytes)
	http.HandleFunc("/find", findMark)
	http.HandleFunc("/read", readToMark)
	http.HandleFunc("/stream", stream)
	http.HandleFunc("/events", events)
	http.HandleFunc("/form", form)
	http.HandleFunc("/upload", upload)
	http.HandleFunc("/json", echoJSON)
	http.HandleFunc("/escape", escape)
	http.HandleFunc("/room/stream", listen)
	http.HandleFunc("/room/", publish)
	address := "127.0.0.1:" + os.Args[1]
	if len(os.Args) > 2 {
		log.Fatal(http.ListenAndServeTLS(address, os.Args[2], os.Args[3], nil))
	}
	log.Fatal(http.ListenAndServe(address, nil))
}
