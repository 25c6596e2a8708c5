/* What the files of the test kit share. */
#pragma once

#include "eagerd_test.h"
#include "http/http1.h"
#include "servlet/loader/site.h"

#include <uv.h>

/* One request. With an async context, it lasts until the test is closed. */
struct call {
    struct eg_request request;
    struct http1 message;
    struct eg_test *test;
    struct eg_test_response *response;
    /* Set by RunTimeout or by opening an async context, whichever is first. */
    _Atomic bool is_detached;

    uv_mutex_t lock; /* guards these three */
    uv_cond_t changed;
    bool notified, finished, has_async;

    /* Only the test's thread touches the rest. */
    const char *unsent; /* of a streamed route's body */
    size_t unsent_size;
    bool input_over, timed_out;
    struct buffer received; /* of a streamed response */
    struct call *next;
};

struct eg_test {
    struct diagnostics diag; /* empty if eg_test_open succeeded */
    struct document document;
    struct config config;
    struct site site;
    struct arena responses;
    uint64_t request_count;
    struct call *open_calls;
};

struct eg_test_response {
    int status;
    struct headers headers;
    const char *body;
    size_t body_size;
    struct call *call; /* if more of the body may come */
};

/* Encodes the request's response and reads it back into `arena`, as a client would see it. */
void kit_receive(struct eg_test_response *response, const struct http1 *message,
                 struct eg_request *request, struct arena *arena);

/* Runs a routed request until a client would have its response, or the start of an event stream. */
void kit_run(struct call *call);
/* Appends to the response what the module has written since the last call. */
void kit_catch_up(struct call *call);
/* Tells the open calls that the server stops, waits for them, and frees them. */
void kit_end_calls(struct eg_test *test);
void kit_free_call(struct call *call);
