/* A JSON notes service on SQLite. docs/writing-modules/notes.md lists its routes. */
#include <eagerd.h>
#include <eagerd_json.h>

#include "page.h"

#include <limits.h>
#include <sqlite3.h>
#include <stdlib.h>

struct notes {
    const char *database;
};

static const eg_directive directives[] = {
    {"Database", EG_PATH, EG_FIELD(struct notes, database), .flags = EG_REQUIRED,
     .help = "The SQLite file of the notes; created if missing"},
    {0},
};

/* A file whose user_version is 0 may belong to another program, so FORMAT_1 commits nothing unless
 * the table has the expected columns. */
#define PROBE "SELECT id, text FROM notes LIMIT 0"
static const char FORMAT_1[] =
    "BEGIN IMMEDIATE; CREATE TABLE IF NOT EXISTS notes (id INTEGER "
    "PRIMARY KEY AUTOINCREMENT, text TEXT NOT NULL); " PROBE "; PRAGMA user_version = 1; COMMIT";
/* WAL and the busy timeout let the old and the new process share the file during a reload. FULL
 * syncs each write before the client is answered. */
static const char SETUP[] = "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL";
static const char LIST[] = "SELECT id, text FROM notes WHERE id > ?1 ORDER BY id LIMIT 100";

static int keep_number(void *number, int columns, char **values, char **names) {
    (void)columns, (void)names;
    *(long *)number = strtol(values[0], NULL, 10);
    return 0;
}

/* Returns NULL or an error message. It writes nothing until it knows the file's format. */
static const char *open_database(const char *path, sqlite3 **db) {
    long format = 0;
    if (sqlite3_open(path, db) != SQLITE_OK || sqlite3_busy_timeout(*db, 10000) != SQLITE_OK ||
        sqlite3_exec(*db, "PRAGMA user_version", keep_number, &format, NULL) != SQLITE_OK)
        return sqlite3_errmsg(*db);
    if (format > 1)
        return "its format is newer than 1, the latest that this module knows; upgrade the module";
    if (sqlite3_db_readonly(*db, "main")) /* sqlite3_open silently falls back to read-only */
        return "the server's user may not write to it";
    if (sqlite3_exec(*db, format == 0 ? FORMAT_1 : PROBE, NULL, NULL, NULL) != SQLITE_OK ||
        sqlite3_exec(*db, SETUP, NULL, NULL, NULL) != SQLITE_OK)
        return sqlite3_errmsg(*db);
    return NULL;
}

static void *connect_thread(eg_mount *mount) {
    const struct notes *notes = eg_mount_state(mount);
    sqlite3 *db;
    const char *problem = open_database(notes->database, &db);
    if (!problem)
        return db;
    eg_log(NULL, EG_LOG_ERROR, "%s: %s", notes->database, problem);
    if (db) /* a checkpoint on close would change a file that may not be this module's */
        sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, (int *)NULL);
    sqlite3_close(db);
    return NULL;
}

static void disconnect_thread(void *db) {
    sqlite3_close(db);
}

/* Runs the statement with ?1 as the id and ?2 as the text, and sends the resulting note or list. */
static int run(eg_request *req, int status, const char *sql, long long id, const char *text) {
    sqlite3 *db = eg_thread_state(req);
    json_t *rows = eg_json_own(req, json_array());
    if (!db || !rows)
        return eg_error(req, 503, "the database is not available");
    sqlite3_stmt *statement;
    int result = sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
    sqlite3_bind_int64(statement, 1, id);
    sqlite3_bind_text(statement, 2, text, -1, SQLITE_STATIC);
    while (result == SQLITE_OK && (result = sqlite3_step(statement)) == SQLITE_ROW) {
        json_t *note = json_pack("{s:I, s:s}", "id", sqlite3_column_int64(statement, 0), "text",
                                 sqlite3_column_text(statement, 1));
        result = json_array_append_new(rows, note) == 0 ? SQLITE_OK : SQLITE_MISMATCH;
    }
    sqlite3_finalize(statement);
    if (result != SQLITE_DONE) /* only then is a write committed */
        return eg_error(req, result == SQLITE_BUSY ? 503 : 500, "%s", sqlite3_errstr(result));
    json_t *reply = sql == LIST ? rows : json_array_get(rows, 0);
    return reply ? eg_send_json(req, status, reply) : eg_error(req, 404, "no note has id %lld", id);
}

static int run_on_note(eg_request *req, int status, const char *sql, const char *text) {
    long long id = 0;
    int error = eg_integer(req, "id", 1, LLONG_MAX, &id);
    return error ? error : run(req, status, sql, id, text);
}

static int list(eg_request *req) {
    long long after = 0;
    int error = eg_integer(req, "after", 0, LLONG_MAX, &after);
    return error ? error : run(req, 200, LIST, after, NULL);
}

static int create(eg_request *req) {
    const char *text, *sql = "INSERT INTO notes (text) VALUES (?2) RETURNING id, text";
    int error = eg_json_fields(req, "{s:s}", "text", &text);
    return error ? error : run(req, 201, sql, 0, text);
}

static int show(eg_request *req) {
    return run_on_note(req, 200, "SELECT id, text FROM notes WHERE id = ?1", NULL);
}

static int update(eg_request *req) {
    const char *text, *sql = "UPDATE notes SET text = ?2 WHERE id = ?1 RETURNING id, text";
    int error = eg_json_fields(req, "{s:s}", "text", &text);
    return error ? error : run_on_note(req, 200, sql, text);
}

static int erase(eg_request *req) {
    return run_on_note(req, 204, "DELETE FROM notes WHERE id = ?1 RETURNING id, text", NULL);
}

static int page(eg_request *req) {
    return eg_send(req, 200, SAMPLE_HTML, PAGE, sizeof PAGE - 1);
}

/* Connects once, so that a bad path fails the deploy and not the first request. */
static int init(eg_mount *mount) {
    eg_route(mount, "GET /", list);
    eg_route(mount, "POST /", create);
    eg_route(mount, "GET /{id}", show);
    eg_route(mount, "PUT /{id}", update);
    eg_route(mount, "DELETE /{id}", erase);
    eg_route(mount, "GET /page", page);
    sqlite3 *db = connect_thread(mount);
    return db ? sqlite3_close(db) : -1;
}

EG_MODULE(notes, .init = init, .directives = directives, .state_size = sizeof(struct notes),
          .thread_init = connect_thread, .thread_fini = disconnect_thread);
