/* A file's validators, and the conditional requests that name them (RFC 9110, 8.8 and 13). */
#pragma once

#include <eagerd.h>

#include <stdbool.h>
#include <time.h>

struct version {
    char tag[80];    /* for ETag, with its quotes */
    char date[32];   /* for Last-Modified; "" if the file's time is a placeholder */
    time_t modified; /* that date */
    unsigned modified_ns;
    bool settled; /* its second is over, so a later change gets another date */
};

/* eg_find_file, with a struct version as the file's note. */
int find_versioned(eg_request *req, const char *root, const char *path, const eg_file **file);

/* The version of such a file as of now, whose date is never in the future. */
struct version version_of(const eg_file *file);

/* 412 or 304 if a precondition fails, else 0. */
int check_preconditions(eg_request *req, const struct version *version);

/* False if an If-Range names another version. */
bool may_send_range(eg_request *req, const struct version *version);
