/* eagerd_test.h: runs modules inside a test program, with no socket and no server process.
 *
 *     eg_test *test = eg_test_open("LoadModule hello mod_hello.so\n"
 *                                  "<Location /hello>\nSetHandler hello\n</Location>");
 *     eg_test_response *response = eg_test_send(test, "GET", "/hello", NULL, NULL, 0);
 *     assert(eg_test_status(response) == 200);
 *     eg_test_close(test);
 *
 * Build it with: cc test_hello.c $(pkg-config --cflags --libs eagerd-test) -o test_hello
 *
 * Call these from one thread at a time. What they return belongs to the eg_test and lasts until it
 * is closed. If memory runs out, the program exits with a message.
 */
#ifndef EAGERD_TEST_H
#define EAGERD_TEST_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define EG_TEST_API __attribute__((visibility("default")))

typedef struct eg_test eg_test;                   /* a config's modules, mounts and executors */
typedef struct eg_test_response eg_test_response; /* what a client would have received */

/* Reads `config` as the text of a config file in the working folder, loads its modules, and runs
 * each start and init. It needs no Listen line, and listens on no socket. The error log is standard
 * error. Never NULL: check eg_test_error, and call eg_test_close either way. */
EG_TEST_API eg_test *eg_test_open(const char *config);

/* NULL if the test opened; else the errors that eagerd would print, with "<config>" as the file. */
EG_TEST_API const char *eg_test_error(const eg_test *test);

/* Sends an HTTP/1.1 request from 127.0.0.1, and waits until its handler has returned. `target` is
 * as on the wire, like "/notes?q=a%20b". `headers` is NULL, or lines with "\n" or "\r\n" between
 * them. Host and Content-Length are added unless given; with a Transfer-Encoding, `body` holds the
 * chunks' framing too. `body` may be NULL if `size` is 0. A <VirtualHost> is chosen as for a
 * connection to 127.0.0.1, at the port in Host, or else 80.
 *
 * It waits for a suspended request too, until it is finished or its timeout passes, but an event
 * stream is left open.
 *
 * Never NULL. A malformed request gets the server's error response. If the test did not open, the
 * status is 0 and the body is its error. */
EG_TEST_API eg_test_response *eg_test_send(eg_test *test, const char *method, const char *target,
                                           const char *headers, const void *body, size_t size);

/* The status code; 0 if the server would have closed the connection without a whole response. */
EG_TEST_API int eg_test_status(const eg_test_response *response);

/* The first response header of that name (case-insensitive). Headers that the server adds, like
 * Content-Length, are there too. NULL if absent. */
EG_TEST_API const char *eg_test_header(const eg_test_response *response, const char *name);

/* The line at `index`, counting from 0, of a repeated header. NULL past the last. */
EG_TEST_API const char *eg_test_header_at(const eg_test_response *response, const char *name,
                                          size_t index);

/* The body, NUL-terminated; `*size` excludes the NUL. `size` may be NULL. Never NULL. For an event
 * stream, each call gives all that has been written so far. */
EG_TEST_API const char *eg_test_body(const eg_test_response *response, size_t *size);

/* Interrupts suspended requests, as a stop does; if eg_finish does not follow within
 * GracefulShutdownTimeout, the program exits with a message. Then it ends the worker threads, runs
 * each fini and stop, and frees everything. Modules stay in memory, so their static variables keep
 * their values. `test` may be NULL. */
EG_TEST_API void eg_test_close(eg_test *test);

#ifdef __cplusplus
}
#endif

#endif
