/* A CUnit program on the installed test kit. It runs the case that its argument names, or all. */
#include <eagerd_test.h>

#include <CUnit/Basic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define LOAD "LoadModule tested mod_tested.so\n"
#define SITE LOAD "<Location /t>\nSetHandler tested\n</Location>\n"
#define STREAMS                                                                                    \
    "LoadModule streams mod_streams.so\n<Location /s>\nSetHandler streams\n</Location>\n"
#define HAS(text, part) CU_ASSERT((text) && strstr(text, part))

static eg_test_response *get(eg_test *test, const char *target) {
    return eg_test_send(test, "GET", target, NULL, NULL, 0);
}

static void routing(void) {
    eg_test *test = eg_test_open(SITE "LogLevel info");
    CU_ASSERT_PTR_NULL(eg_test_error(test));
    eg_test_response *first = get(test, "/x/../t/%37");
    CU_ASSERT_EQUAL(eg_test_status(get(test, "/elsewhere")), 404);
    HAS(eg_test_body(get(test, "/t/10"), NULL), "id must be a whole number");
    HAS(eg_test_header(eg_test_send(test, "PUT", "/t/1", NULL, NULL, 0), "Allow"), "GET");
    CU_ASSERT_EQUAL(eg_test_status(first), 200);
    CU_ASSERT_STRING_EQUAL(eg_test_body(first, NULL), "item 7");
    eg_test_close(test);
}

static void headers(void) {
    eg_test *test = eg_test_open(SITE);
    eg_test_response *head = eg_test_send(test, "HEAD", "/t/1", "A: b\r\nhost: mine\n", NULL, 0);
    HAS(eg_test_header_at(head, "seen", 0), "127.0.0.1");
    HAS(eg_test_header_at(head, "Seen", 1), "mine");
    CU_ASSERT_PTR_NULL(eg_test_header_at(head, "Seen", 2));
    HAS(eg_test_header(head, "Content-Length"), "6");
    CU_ASSERT_STRING_EQUAL(eg_test_body(head, NULL), "");
    eg_test_close(test);
}

static void bodies(void) {
    static char sent[700000]; /* more than the ring holds */
    for (size_t i = 0; i < sizeof sent; i++)
        sent[i] = (char)(i % 251);
    eg_test *test = eg_test_open(SITE);
    const size_t sizes[] = {0, 5, sizeof sent};
    for (size_t i = 0, size; i < sizeof sizes / sizeof *sizes; i++) {
        eg_test_response *echo = eg_test_send(test, "POST", "/t", NULL, sent, sizes[i]);
        const char *body = eg_test_body(echo, &size);
        CU_ASSERT_EQUAL(eg_test_status(echo), 201);
        CU_ASSERT(size == sizes[i] && memcmp(body, sent, size) == 0 && body[size] == '\0');
    }
    const char chunks[] = "2\r\nab\r\n1\r\nc\r\n0\r\n\r\n";
    eg_test_response *echo =
        eg_test_send(test, "POST", "/t", "Transfer-Encoding: chunked", chunks, strlen(chunks));
    CU_ASSERT_STRING_EQUAL(eg_test_body(echo, NULL), "abc");
    eg_test_close(test);
}

static void refusals(void) {
    eg_test *test = eg_test_open(SITE "LimitRequestBody 4");
    CU_ASSERT_EQUAL(eg_test_status(eg_test_send(test, "POST", "/t", NULL, "12345", 5)), 413);
    CU_ASSERT_EQUAL(eg_test_status(eg_test_send(test, "POST", "/t", "Content-Length: 3", "1", 1)),
                    400);
    CU_ASSERT_EQUAL(eg_test_status(eg_test_send(test, "GET", "/t/1", "no colon", NULL, 0)), 400);
    CU_ASSERT_EQUAL(eg_test_status(eg_test_send(test, "PUT", "/x", "Content-Length: 3", "1", 1)),
                    400);
    const char chunks[] = "5\r\n12345\r\n0\r\n\r\n";
    eg_test_response *large =
        eg_test_send(test, "POST", "/t", "Transfer-Encoding: chunked", chunks, strlen(chunks));
    CU_ASSERT_EQUAL(eg_test_status(large), 413);
    HAS(eg_test_header(large, "Connection"), "close");
    CU_ASSERT_EQUAL(eg_test_status(get(test, "/t/a b")), 400);
    CU_ASSERT_EQUAL(eg_test_status(get(test, "")), 400);
    eg_test_close(test);
}

/* The bundled modules have a filter, directives and state per thread. */
static void filters(void) {
    eg_test *test = eg_test_open("LoadModule token \"${EAGERD_MODULES}/mod_token.so\"\n"
                                 "LoadModule notes \"${EAGERD_MODULES}/mod_notes.so\"\n"
                                 "<Location />\nSetHandler notes\nDatabase notes.db\n"
                                 "Filter token\nToken sesame\n</Location>");
    const char lines[] = "Authorization: Bearer sesame\nContent-Type: application/json\n"
                         "X-Request-Id: mine";
    const char note[] = "{\"text\": \"milk\"}";
    CU_ASSERT_EQUAL(eg_test_status(get(test, "/")), 401);
    CU_ASSERT_EQUAL(eg_test_status(get(test, "/no/such/route")), 401);
    eg_test_response *made = eg_test_send(test, "POST", "/", lines, note, strlen(note));
    CU_ASSERT_EQUAL(eg_test_status(made), 201);
    CU_ASSERT_PTR_NOT_NULL(eg_test_header(made, "Server-Timing"));
    HAS(eg_test_header(made, "X-Request-Id"), "mine");
    HAS(eg_test_body(eg_test_send(test, "GET", "/", lines, NULL, 0), NULL), "milk");
    eg_test_close(test);
}

static void files(void) {
    static char content[100000]; /* too large for the server to copy */
    for (size_t i = 0; i < sizeof content; i++)
        content[i] = (char)(i % 251);
    FILE *file = fopen("large.bin", "w");
    CU_ASSERT(file && fwrite(content, sizeof content, 1, file) == 1 && fclose(file) == 0);
    eg_test *test = eg_test_open(SITE "ErrorDocument 400 \"my own words\"");
    int lowest_free = dup(STDOUT_FILENO);
    close(lowest_free);
    size_t size;
    eg_test_response *part = get(test, "/t/file");
    const char *body = eg_test_body(part, &size);
    CU_ASSERT_EQUAL(eg_test_status(part), 200);
    CU_ASSERT(size == sizeof content - 7 && memcmp(body, content + 7, size) == 0 && !body[size]);
    HAS(eg_test_body(get(test, "/a b"), NULL), "my own words");
    CU_ASSERT_EQUAL(dup(STDOUT_FILENO), lowest_free); /* the file was closed */
    close(lowest_free);
    eg_test_close(test);
}

static void ranges(void) {
    FILE *file = fopen("sparse.txt", "w");
    CU_ASSERT(file && fprintf(file, "first%200000s", "last") > 0 && fclose(file) == 0);
    eg_test *test = eg_test_open("LoadModule static \"${EAGERD_MODULES}/mod_static.so\"\n"
                                 "DocumentRoot .\n<Location />\nSetHandler static\n</Location>");
    if (eg_test_error(test)) { /* as under valgrind 3.19 */
        HAS(eg_test_error(test), "openat2");
        eg_test_close(test);
        return;
    }
    eg_test_response *one = eg_test_send(test, "GET", "/sparse.txt", "Range: bytes=-4", NULL, 0);
    CU_ASSERT_EQUAL(eg_test_status(one), 206);
    CU_ASSERT_STRING_EQUAL(eg_test_body(one, NULL), "last");
    eg_test_response *two =
        eg_test_send(test, "GET", "/sparse.txt", "Range: bytes=0-4,-99999", NULL, 0);
    HAS(eg_test_body(two, NULL), "\r\n\r\nfirst\r\n--");
    HAS(eg_test_body(two, NULL), " last\r\n--");
    eg_test_close(test);
}

static void timeout(void) {
    eg_test *test = eg_test_open(SITE "<Executor default>\nRunTimeout 20ms\n</Executor>");
    CU_ASSERT_EQUAL(eg_test_status(get(test, "/t/linger")), 504);
    eg_test_close(test);
}

static void tasks(void) {
    eg_test *test = eg_test_open(SITE);
    CU_ASSERT_EQUAL(eg_test_status(get(test, "/t/submit")), 202);
    eg_test_close(test);
}

static void streams(void) {
    static const char sent[300000];
    size_t size;
    eg_test *test = eg_test_open(STREAMS);
    eg_test_body(get(test, "/s/download?size=1000000"), &size);
    CU_ASSERT_EQUAL(size, 1000000);
    CU_ASSERT_EQUAL(eg_test_status(get(test, "/s/download?size=1&fail")), 0);
    HAS(eg_test_body(eg_test_send(test, "PUT", "/s/upload", NULL, sent, sizeof sent), NULL),
        "300000");
    CU_ASSERT_EQUAL(
        eg_test_status(eg_test_send(test, "PUT", "/s/upload", "Content-Length: 2", "1", 1)), 400);
    HAS(eg_test_header(get(test, "/s/race?us=2000"), "Racer"), "-");
    CU_ASSERT_EQUAL(eg_test_status(get(test, "/s/park?ms=5&then=finish")), 504);

    eg_test_response *events = get(test, "/s/park?type=text/event-stream&then=finish");
    CU_ASSERT_STRING_EQUAL(eg_test_body(events, NULL), "");
    get(test, "/s/wake?write=news&stay");
    CU_ASSERT_STRING_EQUAL(eg_test_body(events, NULL), "news");
    size_t received;
    get(test, "/s/wake?zeros=400000&stay"); /* more than may wait */
    eg_test_body(events, &received);
    CU_ASSERT_EQUAL(received, strlen("news") + 400000);
    eg_test_close(test);
}

static void streamed_edges(void) {
    eg_test *test = eg_test_open(STREAMS "Timeout 100ms");
    eg_test_response *head = eg_test_send(test, "HEAD", "/s/download?size=9", NULL, NULL, 0);
    CU_ASSERT_EQUAL(eg_test_status(head), 200);
    CU_ASSERT_STRING_EQUAL(eg_test_body(head, NULL), "");
    CU_ASSERT_EQUAL(eg_test_status(get(test, "/s/download?size=9&status=204")), 204);
    HAS(eg_test_body(get(test, "/s/event?data=once"), NULL), "data: once");
    CU_ASSERT_EQUAL(eg_test_status(get(test, "/s/delegate")), 200);
    eg_test_response *cut = eg_test_send(test, "PUT", "/s/echo", "Content-Length: 3", "12", 2);
    CU_ASSERT_EQUAL(eg_test_status(cut), 0);
    CU_ASSERT_STRING_EQUAL(eg_test_body(cut, NULL), "12");

    /* A module keeps a request past its 504, and a silent event stream gets no comments. */
    CU_ASSERT_EQUAL(eg_test_status(get(test, "/s/park?ms=5")), 504);
    get(test, "/s/wake");
    eg_test_response *events = get(test, "/s/park?type=text/event-stream&then=finish");
    get(test, "/s/race?us=100000");
    CU_ASSERT_STRING_EQUAL(eg_test_body(events, NULL), "");
    get(test, "/s/wake?write=a&stay");
    const char *first = eg_test_body(events, NULL);
    get(test, "/s/wake?events=50"); /* many times the ring */
    size_t size;
    eg_test_body(events, &size);
    CU_ASSERT(size > (size_t)50 * 60000 && eg_test_status(events) == 200);
    CU_ASSERT_STRING_EQUAL(first, "a");
    eg_test_close(test);
}

static void interceptors(void) {
    eg_test *test = eg_test_open("LoadModule headers \"${EAGERD_MODULES}/mod_headers.so\"\n"
                                 "LoadModule deflate \"${EAGERD_MODULES}/mod_deflate.so\"\n"
                                 "LoadModule streams mod_streams.so\n"
                                 "Header always set A b\nSetOutputFilter DEFLATE\n"
                                 "<Location /s>\nSetHandler streams\n</Location>\n");
    HAS(eg_test_header(get(test, "/absent"), "A"), "b");
    HAS(eg_test_header(get(test, "malformed"), "A"), "b");
    eg_test_response *stream =
        eg_test_send(test, "GET", "/s/download?size=258", "Accept-Encoding: gzip\n", NULL, 0);
    size_t size;
    const char *body = eg_test_body(stream, &size);
    HAS(eg_test_header(stream, "A"), "b");
    CU_ASSERT(size > 4 && memcmp(body + size - 4, "\2\1\0", 4) == 0); /* gzip ends with the size */
    eg_test_close(test);
}

static void failures(void) {
    const char *const rows[][2] = {
        {"\nTimeot 1", "<config>:2: unknown directive \"Timeot\"; did you mean \"Timeout\"?"},
        {"LoadModule gone mod_gone.so", "mod_gone.so: No such file"},
        {SITE "<Location /!>\nSetHandler tested\n</Location>", "it logged: not here"},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        eg_test *test = eg_test_open(rows[i][0]);
        HAS(eg_test_error(test), rows[i][1]);
        CU_ASSERT_EQUAL(eg_test_status(get(test, "/t/1")), 0);
        HAS(eg_test_body(get(test, "/t/1"), NULL), rows[i][1]);
        eg_test_close(test);
    }
}

static void hosts(void) {
    eg_test *test =
        eg_test_open(LOAD "<VirtualHost *:80>\nRedirect / /80/\n</VirtualHost>\n"
                          "<VirtualHost *:80 *:81>\nServerName b\n"
                          "<Location />\nSetHandler tested\n</Location>\n</VirtualHost>");
    HAS(eg_test_header(get(test, "/1"), "Location"), "http://localhost/80/1");
    const char *const names[] = {"Host: b", "Host: a:81"};
    for (size_t i = 0; i < 2; i++)
        HAS(eg_test_body(eg_test_send(test, "GET", "/1", names[i], NULL, 0), NULL), "item 1");
    eg_test_close(test);
}

int main(int count, char **arguments) {
    const CU_TestInfo cases[] = {{"routing", routing}, {"headers", headers},
                                 {"bodies", bodies},   {"refusals", refusals},
                                 {"filters", filters}, {"files", files},
                                 {"timeout", timeout}, {"failures", failures},
                                 {"tasks", tasks},     {"streams", streams},
                                 {"hosts", hosts},     {"interceptors", interceptors},
                                 {"ranges", ranges},   {"streamed_edges", streamed_edges}};
    CU_initialize_registry();
    CU_pSuite suite = CU_add_suite("kit", NULL, NULL);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (count < 2 || strcmp(arguments[1], cases[i].pName) == 0)
            CU_add_test(suite, cases[i].pName, cases[i].pTestFunc);
    CU_basic_run_tests();
    int failed = CU_get_number_of_failures() > 0 || CU_get_number_of_asserts() == 0;
    CU_cleanup_registry();
    return failed;
}
