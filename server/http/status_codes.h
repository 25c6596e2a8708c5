/* HTTP status codes, and the server's own reasons for not serving a request. */
#pragma once

/* An error status and its cause. All zero (ACCEPTED) means that the request is not refused. */
struct refusal {
    int status;
    const char *cause; /* shown to the client; it lasts as long as the request */
};

#define ACCEPTED ((struct refusal){0})
#define OUT_OF_MEMORY ((struct refusal){503, "the server is out of memory"})
#define TOO_BUSY ((struct refusal){503, "the server is too busy"})
#define SERVER_STOPPING ((struct refusal){503, "the server is stopping"})
#define SERVER_RESTARTING ((struct refusal){503, "the server is restarting"})
#define TOOK_TOO_LONG ((struct refusal){504, "the handler took too long"})
#define CAME_TOO_SLOWLY ((struct refusal){408, "the request came too slowly"})
#define ENDED_EARLY ((struct refusal){400, "the connection ended inside the request"})

static inline struct refusal bad_request(const char *cause) {
    return (struct refusal){400, cause};
}

/* These are logged and never sent. The numbers are the same as in nginx. */
enum {
    STATUS_DISCARDED = 444,
    STATUS_CLIENT_LEFT = 499,
};

/* "" for a code without a registered name. */
const char *status_reason(int status);
