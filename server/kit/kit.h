/* What the files of the test kit share. The kit is the front's end of one channel, and the test's
 * thread runs the dispatcher at the other end. */
#pragma once

#include "base/buffer.h"
#include "dispatch/state.h"
#include "eagerd_test.h"
#include "servlet/loader/site.h"

struct eg_test {
    struct diagnostics diag; /* empty if eg_test_open succeeded */
    struct document document;
    struct config config;
    struct site site;
    struct arena arena; /* of all responses */
    uint64_t request_count;

    struct dispatch dispatch;
    struct dispatcher *dispatcher; /* NULL if eg_test_open failed */
    struct channel channel;
    struct request_table table; /* the responses that are not over */
};

struct eg_test_response {
    struct eg_test *test;
    struct request_name name;
    struct request_head request;
    char id[REQUEST_ID_BYTES];
    struct buffer upload;          /* the request's body, decoded, until eg_test_send returns */
    struct refusal upload_refusal; /* why that is not whole, until the dispatcher is told */

    struct response_message fixed;
    struct buffer received; /* the head's strings until `has_head`, and then the body */
    int fd;                 /* of the body's file, or NO_FD */
    uint64_t credited;
    bool has_head, is_over;

    /* What the test sees. */
    int status;
    struct headers headers;
    const char *body;
    size_t body_size;
};

/* Sends the dispatcher a whole message. */
void kit_say(struct eg_test *test, struct request_name name, struct outgoing message);
/* Waits for anything to happen, or for that long, and deals with it. */
void kit_wait(struct eg_test *test, int64_t most_ms);
/* Receives all that has been written so far. Call it before returning to the test. */
void kit_catch_up(struct eg_test *test);
/* Waits until the handler has returned, and its response is over or is an open event stream. */
void kit_await(struct eg_test_response *response);

/* Adds a message to the response, and takes its descriptor. */
void kit_receive(struct eg_test_response *response, struct message *message);
/* Shows the test the body that has come. A body that it was shown before stays valid. */
void kit_show_body(struct eg_test_response *response);
