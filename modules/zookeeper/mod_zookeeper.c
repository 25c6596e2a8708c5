/* Watches a node in ZooKeeper. A lost connection or session ends the watch: the server then begins
 * another, with a new session, at the next address. */
#define THREADED /* declares the library's synchronous calls */

#include "../common/answer.h"
#include "../common/clock.h"
#include "../common/login.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <zookeeper/zookeeper.h>

enum {
    /* How long to wait after a failure to connect, in case the host name has other addresses. */
    GRACE_MS = 300,
    ADDRESS_BYTES = 300, /* eagerd allows 256 */
};

enum event {
    CONNECTED = 1,
    CHANGED = 2,
    LOST = 4,
    ERROR_LOGGED = 8,
};

/* Events from the library's threads. It is global, since the log callback has no context. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    unsigned events;
    const char *loss;
    char error[EG_ANSWER_BYTES];
} shared = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

static void on_event(zhandle_t *handle, int type, int state, const char *path, void *context) {
    (void)handle, (void)path, (void)context;
    enum event event = type != ZOO_SESSION_EVENT      ? CHANGED
                       : state == ZOO_CONNECTED_STATE ? CONNECTED
                                                      : LOST;
    pthread_mutex_lock(&shared.lock);
    if (event == LOST && !shared.loss)
        shared.loss = state == ZOO_EXPIRED_SESSION_STATE ? "the session has expired"
                      : state == ZOO_AUTH_FAILED_STATE   ? "the login has failed"
                                                         : "the connection is lost";
    shared.events |= event;
    pthread_cond_signal(&shared.changed);
    pthread_mutex_unlock(&shared.lock);
}

/* Only the log says why a connection fails, as "TIME:PID:ZOO_ERROR@FUNCTION@LINE: TEXT". */
static void on_log(const char *line) {
    const char *text = strstr(line, ": "), *number = strstr(line, "errno=");
    pthread_mutex_lock(&shared.lock);
    if (!shared.error[0] && number)
        answer_add(shared.error, "%s", strerror((int)strtol(number + strlen("errno="), NULL, 10)));
    else if (!shared.error[0])
        answer_add(shared.error, "%s", text ? text + 2 : line);
    shared.events |= ERROR_LOGGED;
    pthread_cond_signal(&shared.changed);
    pthread_mutex_unlock(&shared.lock);
}

/* Waits up to `limit_ms` for any of the `wanted` events, and returns them or 0. Clears CHANGED. */
static unsigned await(unsigned wanted, int limit_ms) {
    long long end_ms = clock_ms(CLOCK_MONOTONIC) + limit_ms;
    struct timespec end = {.tv_sec = end_ms / 1000, .tv_nsec = end_ms % 1000 * 1000000};
    pthread_mutex_lock(&shared.lock);
    while (!(shared.events & wanted) &&
           pthread_cond_clockwait(&shared.changed, &shared.lock, CLOCK_MONOTONIC, &end) !=
               ETIMEDOUT) {
    }
    unsigned events = shared.events & wanted;
    shared.events &= ~(unsigned)CHANGED;
    pthread_mutex_unlock(&shared.lock);
    return events;
}

/* Checks ":PORT". The library would read a leading 0 as octal. */
static bool is_port(const char *text) {
    char *end;
    return text[0] == ':' && text[1] >= '1' && text[1] <= '9' &&
           strtol(text + 1, &end, 10) <= UINT16_MAX && !*end;
}

/* The library needs a port, and would take an IPv6 address's brackets for part of a name. False if
 * the address is malformed. */
static bool format_address(char out[ADDRESS_BYTES], const char *address) {
    bool has_brackets = address[0] == '[';
    const char *host = address + has_brackets;
    size_t size = strcspn(host, has_brackets ? "]/" : ":/");
    if (size == 0 || (has_brackets && host[size] != ']'))
        return false;
    const char *port = host + size + has_brackets;
    snprintf(out, ADDRESS_BYTES, "%.*s%s", (int)size, host, *port ? port : ":2181");
    return !*port || is_port(port);
}

/* NULL if it has failed. */
static zhandle_t *connect_to(eg_watch *watch) {
    char host[ADDRESS_BYTES] = "";
    format_address(host, watch->address);
    zoo_set_debug_level(ZOO_LOG_LEVEL_ERROR);
    zhandle_t *handle = zookeeper_init2(host, on_event, watch->timeout_ms, NULL, NULL, 0, on_log);
    /* Otherwise the library resolves the host before each poll, and stalls while that fails. */
    if (handle)
        zoo_set_servers_resolution_delay(handle, -1);
    if (handle && await(CONNECTED | ERROR_LOGGED, watch->timeout_ms) && await(CONNECTED, GRACE_MS))
        return handle;
    pthread_mutex_lock(&shared.lock);
    if (shared.error[0])
        answer_add(watch->answer, "cannot connect: %s", shared.error);
    else
        answer_add(watch->answer, "no answer within %d ms", watch->timeout_ms);
    pthread_mutex_unlock(&shared.lock);
    return NULL;
}

static int log_in(zhandle_t *handle, const eg_options *options) {
    const char *user = eg_option_value(options, "user");
    char *login;
    if (!user)
        return ZOK;
    int size = asprintf(&login, "%s:%s", user, eg_option_value(options, "password"));
    if (size < 0)
        return ZSYSTEMERROR;
    int result = zoo_add_auth(handle, "digest", login, size, NULL, NULL);
    free(login);
    return result;
}

static void on_sync(int result, const char *path, const void *context) {
    (void)result, (void)path, (void)context;
}

/* Each read sets a watch, which fires once. */
static int read_node(zhandle_t *handle, eg_watch *watch) {
    static char value[EG_VALUE_BYTES];
    struct Stat node;
    int size = sizeof value;
    /* Sync first, or a lagging server could return an older value. Requests are served in order. */
    int result = zoo_async(handle, watch->key, on_sync, NULL);
    if (result == ZOK)
        result = zoo_get(handle, watch->key, 1, value, &size, &node);
    if (result == ZOK) {
        char version[24];
        snprintf(version, sizeof version, "0x%llx", (unsigned long long)node.mzxid);
        eg_watch_report(watch, value, (size_t)node.dataLength, version);
    } else if (result == ZNONODE) {
        result = zoo_exists(handle, watch->key, 1, &node);
        if (result == ZOK) /* it has been created meanwhile */
            on_event(handle, ZOO_CREATED_EVENT, ZOO_CONNECTED_STATE, watch->key, NULL);
        else if (result == ZNONODE)
            eg_watch_report(watch, NULL, 0, NULL);
    }
    return result == ZNONODE ? ZOK : result;
}

/* The handle is never closed, since that would wait for ZooKeeper. The process exits anyway. */
static int watch_key(eg_watch *watch, const eg_options *options) {
    zhandle_t *handle = connect_to(watch);
    if (!handle)
        return EG_EIO;
    int result = log_in(handle, options);
    while (result == ZOK && (result = read_node(handle, watch)) == ZOK &&
           !(await(CHANGED | LOST, watch->every_ms) & LOST)) {
    }
    pthread_mutex_lock(&shared.lock);
    if (result == ZOK)
        answer_add(watch->answer, "%s", shared.loss);
    else
        answer_add(watch->answer, "reading the key: %s%s", zerror(result),
                   result == ZNOAUTH ? ", so check the credentials" : "");
    pthread_mutex_unlock(&shared.lock);
    return EG_EIO;
}

/* The library refuses an invalid path too, but only once it is connected. */
static bool is_node_path(const char *key) {
    for (size_t size; *key == '/'; key += size) {
        size = strcspn(++key, "/");
        if (size <= strlen("..") && strspn(key, ".") == size) /* also an empty part */
            return false;
    }
    return !*key;
}

static const char *check(const char *address, const char *key, const eg_options *options) {
    char host[ADDRESS_BYTES];
    if (!format_address(host, address))
        return "an address is HOST or HOST:PORT, with an IPv6 address in brackets; a chroot is "
               "written as part of the key";
    if (!is_node_path(key))
        return "the key is a node's whole path, like /eagerd/pools";
    return login_check(options);
}

static const eg_option known[] = {USER_OPTION, PASSWORD_OPTION, {0}};

static const eg_centre centres[] = {
    {.type = "zookeeper", .options = known, .check = check, .watch = watch_key}, {0}};

EG_MODULE(zookeeper, .centres = centres);
