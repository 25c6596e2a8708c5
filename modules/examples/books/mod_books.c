/* A catalogue of books on PostgreSQL. docs/writing-modules/books.md lists its routes. */
#include <eagerd.h>
#include <eagerd_json.h>

#include <libpq-fe.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_COUNT = 100,
};

struct books {
    const char *database;
};

static const eg_directive directives[] = {
    {"BooksDatabase", EG_TEXT, EG_FIELD(struct books, database), .flags = EG_REQUIRED,
     .help = "The connection string or URI of a PostgreSQL database with the table of books"},
    {0},
};

/* ---- A connection for each thread ---- */

static int prepare(PGconn *db, const char *name, const char *sql) {
    PGresult *result = PQprepare(db, name, sql, 0, NULL);
    int is_prepared = PQresultStatus(result) == PGRES_COMMAND_OK;
    PQclear(result);
    return is_prepared;
}

static int prepare_all(PGconn *db) {
    return PQstatus(db) == CONNECTION_OK &&
           prepare(db, "one", "SELECT id, title, copies FROM books WHERE id = $1") &&
           prepare(db, "page",
                   "SELECT id, title, copies FROM books WHERE id > $1 ORDER BY id LIMIT 20");
}

/* The connection string may override the timeouts, which come before it. The two of TCP notice a
 * database that has vanished without a word. */
static void *connect_thread(eg_mount *mount) {
    const struct books *books = eg_mount_state(mount);
    const char *names[] = {"connect_timeout",
                           "tcp_user_timeout",
                           "keepalives_idle",
                           "options",
                           "dbname",
                           "client_encoding",
                           NULL};
    const char *values[] = {"10",   "10000", "10", "-c statement_timeout=10s", books->database,
                            "UTF8", NULL};
    PGconn *db = PQconnectdbParams(names, values, 1);
    if (prepare_all(db))
        return db;
    eg_log(NULL, EG_LOG_ERROR, "%s", PQerrorMessage(db));
    PQfinish(db);
    return NULL;
}

static void disconnect_thread(void *db) {
    PQfinish(db);
}

static void clear_rows(void *rows) {
    PQclear(rows);
}

/* As after a new connection on which the table was not there yet. */
static int lacks_statement(const PGresult *rows) {
    const char *state = PQresultErrorField(rows, PG_DIAG_SQLSTATE);
    return state && strcmp(state, "26000") == 0;
}

/* Runs a prepared statement, and the request owns the rows. If the database has restarted, it runs
 * again on a new connection, which is safe only because it changes nothing. */
static int query(eg_request *req, const char *statement, long long id, PGresult **rows) {
    PGconn *db = eg_thread_state(req);
    const char *parameter = eg_format(req, "%lld", id);
    if (!db || !parameter)
        return eg_error(req, 503, "the database is not available");
    *rows = PQexecPrepared(db, statement, 1, &parameter, NULL, NULL, 0);
    if (PQstatus(db) == CONNECTION_BAD || lacks_statement(*rows)) {
        PQclear(*rows);
        PQreset(db);
        *rows =
            prepare_all(db) ? PQexecPrepared(db, statement, 1, &parameter, NULL, NULL, 0) : NULL;
    }
    int error = eg_add_cleanup(req, clear_rows, *rows);
    if (!error && PQresultStatus(*rows) != PGRES_TUPLES_OK)
        error = eg_error(req, 503, "%s", PQerrorMessage(db));
    return error;
}

/* ---- Routes ---- */

static json_int_t number_in(const PGresult *rows, int column) {
    return strtoll(PQgetvalue(rows, 0, column), NULL, 10);
}

/* The request owns the book. */
static int find_book(eg_request *req, long long id, json_t **book) {
    PGresult *rows = NULL;
    int error = query(req, "one", id, &rows);
    if (error)
        return error;
    if (PQntuples(rows) == 0)
        return eg_error(req, 404, "no book has id %lld", id);
    *book = eg_json_own(req, json_pack("{s:I, s:s, s:I}", "id", number_in(rows, 0), "title",
                                       PQgetvalue(rows, 0, 1), "copies", number_in(rows, 2)));
    return *book ? 0 : EG_ENOMEM;
}

static int about(eg_request *req) {
    json_t *reply = json_pack("{s:s, s:i}", "service", "books", "version", 1);
    return eg_send_json(req, 200, eg_json_own(req, reply));
}

static int show(eg_request *req) {
    long long id = 0;
    json_t *book = NULL;
    int error = eg_integer(req, "id", 1, INT_MAX, &id);
    if (!error)
        error = find_book(req, id, &book);
    return error ? error : eg_send_json(req, 200, book);
}

/* One query could fetch them all. This stands for a page that needs many, one after another. */
static int series(eg_request *req) {
    long long first = 0, count = 20;
    json_t *list = eg_json_own(req, json_array()), *book = NULL;
    int error = eg_integer(req, "id", 1, INT_MAX - MAX_COUNT, &first);
    if (!error)
        error = eg_integer(req, "count", 1, MAX_COUNT, &count);
    for (long long id = first; !error && id < first + count; id++) {
        error = find_book(req, id, &book);
        if (!error && json_array_append(list, book) != 0)
            error = EG_ENOMEM;
    }
    return error ? error : eg_send_json(req, 200, list);
}

static int write_table(eg_request *req, const PGresult *rows, FILE *page) {
    fputs("<!DOCTYPE html><title>Books</title><table>\n", page);
    for (int row = 0; row < PQntuples(rows); row++) {
        const char *title = eg_escape_html(req, PQgetvalue(rows, row, 1));
        if (!title)
            return EG_ENOMEM;
        fprintf(page, "<tr><td>%s<td>%s<td>%s\n", PQgetvalue(rows, row, 0), title,
                PQgetvalue(rows, row, 2));
    }
    fputs("</table>\n", page);
    return ferror(page) ? EG_ENOMEM : 0;
}

static int table(eg_request *req) {
    long long after = 0;
    PGresult *rows = NULL;
    int error = eg_integer(req, "after", 0, INT_MAX, &after);
    if (!error)
        error = query(req, "page", after, &rows);
    if (error)
        return error;
    char *text = NULL;
    size_t size = 0;
    FILE *page = open_memstream(&text, &size);
    if (!page)
        return EG_ENOMEM;
    error = write_table(req, rows, page);
    if (fclose(page) != 0)
        error = EG_ENOMEM;
    if (!error)
        error = eg_send(req, 200, "text/html; charset=utf-8", text, size);
    free(text);
    return error;
}

/* Connects once, so that a wrong address or a missing table fails the deploy. */
static int init(eg_mount *mount) {
    eg_route(mount, "GET /about", about);
    eg_route(mount, "GET /table", table);
    eg_route(mount, "GET /{id}", show);
    eg_route(mount, "GET /{id}/series", series);
    PGconn *db = connect_thread(mount);
    if (!db)
        return -1;
    PQfinish(db);
    return 0;
}

EG_MODULE(books, .init = init, .directives = directives, .state_size = sizeof(struct books),
          .thread_init = connect_thread, .thread_fini = disconnect_thread);
