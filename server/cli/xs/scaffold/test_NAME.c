/* Tests the module inside this program, with no socket. See eagerd_test.h. */
#include <eagerd_test.h>

#include <stdio.h>
#include <string.h>

static int failures;

/* Sends a GET, whose response must have that status, and `part` somewhere in its body. */
static void expect(eg_test *test, const char *target, int status, const char *part) {
    eg_test_response *response = eg_test_send(test, "GET", target, NULL, NULL, 0);
    const char *body = eg_test_body(response, NULL);
    if (eg_test_status(response) == status && strstr(body, part))
        return;
    printf("GET %s: wanted %d with \"%s\", got %d: %s\n", target, status, part,
           eg_test_status(response), body);
    failures++;
}

int main(void) {
    eg_test *test = eg_test_open("Include NAME.conf");
    expect(test, "/NAME", 200, "Hello, World!");
    expect(test, "/NAME/no/such/route", 404, "");
    eg_test_close(test);
    puts(failures ? "FAILED" : "passed");
    return failures > 0;
}
