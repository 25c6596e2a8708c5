/* The eg_test_ functions that read a response. */
#include "kit/kit.h"

int eg_test_status(const eg_test_response *response) {
    return response->status;
}

const char *eg_test_header(const eg_test_response *response, const char *name) {
    return eg_test_header_at(response, name, 0);
}

const char *eg_test_header_at(const eg_test_response *response, const char *name, size_t index) {
    return name ? headers_find(&response->headers, name, index) : NULL;
}

const char *eg_test_body(const eg_test_response *response, size_t *size) {
    if (!response->is_over)
        kit_catch_up(response->test);
    kit_show_body((eg_test_response *)response);
    if (size)
        *size = response->body_size;
    return response->body;
}
