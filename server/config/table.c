/* Every directive of the core, one row each. docs/reference/configuration.md lists the same, and a test holds
 * the two together. */
#include "base/list.h"
#include "base/log.h"
#include "config/apply.h"

#define SERVER(field) .contexts = IN_SERVER, .offset = offsetof(struct config, field)
#define HOST(field) .contexts = IN_SERVER | IN_HOST, .offset = offsetof(struct host_config, field)
#define EXECUTOR(field) .contexts = IN_EXECUTOR, .offset = offsetof(struct executor_settings, field)
#define LOCATION(field) .contexts = IN_LOCATION, .offset = offsetof(struct location_config, field)

#define COUNT(least, most) .type = VALUE_COUNT, .syntax = "NUMBER", .min = (least), .max = (most)
#define SIZE(least, most) .type = VALUE_SIZE, .syntax = "SIZE", .min = (least), .max = (most)
#define DURATION(least) .type = VALUE_DURATION, .syntax = "DURATION", .min = (least), .max = YEAR_MS

#define DURATION_OR_OFF                                                                            \
    .type = VALUE_DURATION, .syntax = "DURATION|off", .max = YEAR_MS, .may_be_off = true
#define CHOICE(names, written) .type = VALUE_CHOICE, .choices = (names), .syntax = (written)

/* clang-format off */
#define FOR_ALARMS(field) EXECUTOR(field), .is_for_alarms = true
#define ALARM(kind, stem, unit, most, usual, hold, silence, what)                                  \
    {.name = stem "Alarm", .syntax = unit "|off", FOR_ALARMS(alarms[kind].threshold),              \
     .type = VALUE_COUNT, .max = (most), .may_be_off = true, .fallback = (usual),                  \
     .help = "Raises an alarm at " what},                                                          \
    {.name = stem "AlarmHold", FOR_ALARMS(alarms[kind].hold_ms), DURATION(0), .fallback = (hold),  \
     .help = "How long the cause of that alarm must last"},                                        \
    {.name = stem "AlarmSilence", FOR_ALARMS(alarms[kind].silence_ms), DURATION(0),                \
     .fallback = (silence),                                                                        \
     .help = "After people have been told of that alarm, how long they are not told again"}
#define CENTRE                                                                                     \
    .syntax = "NAME ADDRESS KEY [OPTION=VALUE]...", .contexts = IN_SERVER, .extra_words = 2,       \
    .optional_words = 32, .apply = apply_config_centre
#define REDIRECT .contexts = IN_SERVER | IN_HOST | IN_LOCATION, .apply = apply_redirect
#define SHARE_ALARM(kind, stem, hold, what) ALARM(kind, stem, "PERCENT", 100, "70", hold, "10m", what)
#define COUNT_ALARM(kind, stem, silence, what)                                                     \
    ALARM(kind, stem, "NUMBER", 1000000000, "1", "0", silence, "this many " what)
/* clang-format on */

#define YEAR_MS (INT64_C(8760) * 3600000)
#define TERABYTE (INT64_C(1) << 40)

const char *const alarm_kind_names[] = {
    "liveness", "capacity", "reject",       "queue-timeout", "run-timeout", "stall", "stuck",
    "crash",    "reload",   "centre-value", "centre-down",   "settings",    NULL};

static const char *const off_on[] = {"Off", "On", NULL};
static const char *const growths[] = {"eager", "lazy", NULL};
static const char *const reject_policies[] = {"abort", "discard", "discard-oldest", "caller-runs",
                                              NULL};
static const char *const queue_policies[] = {"fifo", "codel", NULL};

/* clang-format off */
const struct directive directives[] = {
    /* Reading the files */
    {.name = "Include", .syntax = "PATH", .contexts = IN_ANY, .type = VALUE_FOR_READER,
     .help = "Reads a file, a folder, or the files that match a wildcard"},
    {.name = "IncludeOptional", .syntax = "PATH", .contexts = IN_ANY, .type = VALUE_FOR_READER,
     .help = "Like Include, but there may be no such file"},
    {.name = "Define", .syntax = "NAME [VALUE]", .contexts = IN_ANY, .type = VALUE_FOR_READER,
     .optional_words = 1,
     .help = "Defines a name for <IfDefine> and, with a value, for ${NAME}"},
    {.name = "UnDefine", .syntax = "NAME", .contexts = IN_ANY, .type = VALUE_FOR_READER,
     .help = "Undoes a Define or a -D"},
    {.name = "<IfDefine", .syntax = "[!]NAME", .contexts = IN_ANY, .type = VALUE_FOR_READER,
     .help = "Applies its content if the name is defined"},
    {.name = "<IfModule", .syntax = "[!]NAME", .contexts = IN_ANY, .type = VALUE_FOR_READER,
     .help = "Applies its content if a LoadModule above has that name, or replaces that module"},
    {.name = "ServerRoot", .syntax = "FOLDER", .contexts = IN_SERVER, .type = VALUE_FOR_READER,
     .derived = "the config file's folder",
     .help = "Where relative paths start"},

    /* The server */
    {.name = "Listen", .syntax = "[ADDRESS:]PORT|unix:PATH [http|https]", .contexts = IN_SERVER,
     .optional_words = 1, .apply = apply_listen,
     .help = "Accepts connections there; a bare port is every IPv4 and IPv6 address"},
    {.name = "UnixSocketMode", .syntax = "MODE", SERVER(socket_access.written_mode),
     .type = VALUE_WORD, .fallback = "0660",
     .help = "The octal mode of each Listen's socket file; connecting takes write permission"},
    {.name = "UnixSocketGroup", .syntax = "NAME|NUMBER", SERVER(socket_access.group),
     .type = VALUE_WORD, .derived = "that of any new file",
     .help = "The group of each Listen's socket file"},
    {.name = "LoadModule", .syntax = "NAME FILE", .contexts = IN_SERVER,
     .extra_words = 1, .apply = apply_load_module,
     .help = "Loads a handler module"},
    {.name = "RuntimeDir", .syntax = "FOLDER", SERVER(runtime_dir), .type = VALUE_PATH,
     .fallback = "run",
     .help = "Holds the running server's own files; created if missing"},
    {.name = "SpoolDir", .syntax = "FOLDER", SERVER(spool_dir), .type = VALUE_PATH,
     .derived = "$TMPDIR, or /tmp",
     .help = "Where request bodies over 256K wait, in files without a name"},
    {.name = "IOThreads", SERVER(io_threads), COUNT(1, 1024),
     .derived = "the usable CPUs",
     .help = "Event loops, which share the connections"},
    {.name = "MaxConnections", SERVER(max_connections), COUNT(1, 10000000),
     .derived = "16384, or what the descriptor limit allows",
     .help = "Accepting pauses while this many are open"},
    {.name = "ListenBacklog", SERVER(listen_backlog), COUNT(1, 1000000),
     .fallback = "4096",
     .help = "Connections that the kernel keeps waiting to be accepted"},
    {.name = "Timeout", SERVER(timeout_ms), DURATION(1),
     .fallback = "60s",
     .help = "How long reading a request or writing a response may make no progress"},
    {.name = "KeepAlive", .syntax = "On|Off", SERVER(keep_alive), .type = VALUE_CHOICE,
     .choices = off_on, .fallback = "On",
     .help = "Whether a connection may carry more than one request"},
    {.name = "KeepAliveTimeout", SERVER(keep_alive_timeout_ms), DURATION(1),
     .fallback = "75s",
     .help = "How long a connection may idle between requests"},
    {.name = "MaxKeepAliveRequests", SERVER(max_keep_alive_requests), COUNT(0, 1000000000),
     .fallback = "0",
     .help = "Requests on one connection; 0 is no limit"},
    {.name = "RequestReadTimeout", .contexts = IN_SERVER,
     .syntax = "[handshake=TIME] [header=TIME[-MAX][,MinRate=BYTES]] [body=TIME[-MAX][,MinRate=BYTES]]",
     .optional_words = 2, .apply = apply_read_timeout, .fallback = DEFAULT_READ_TIMEOUT,
     .help = "How long a request may take to arrive before it gets 408"},
    {.name = "LimitRequestLine", SERVER(limit_line), SIZE(16, 1 << 20),
     .fallback = "8190",
     .help = "A longer request line gets 414"},
    {.name = "LimitRequestFieldSize", SERVER(limit_field_size), SIZE(16, 1 << 20),
     .fallback = "8190",
     .help = "A longer header line gets 431"},
    {.name = "LimitRequestFields", SERVER(limit_fields), COUNT(0, 32767),
     .fallback = "100",
     .help = "More header lines get 431; 0 is no limit"},
    {.name = "LimitRequestBody", HOST(body_limit), SIZE(0, TERABYTE),
     .fallback = "64M",
     .help = "A larger body gets 413; 0 is no limit"},
    {.name = "MaxBufferedBodies", SERVER(max_buffered_bodies), SIZE(1, 1024 * TERABYTE),
     .fallback = "1G",
     .help = "All request bodies held at once, in memory or spooled; beyond it, 503"},
    {.name = "ErrorDocument", .syntax = "STATUS MESSAGE|/PATH|URL|default [TYPE]",
     .contexts = IN_SERVER | IN_HOST,
     .extra_words = 1, .optional_words = 1, .apply = apply_error_document,
     .help = "What is sent for an error, in place of the server's own text"},
    {.name = "GracefulShutdownDelay", SERVER(shutdown_delay_ms), DURATION(0),
     .fallback = "0",
     .help = "How long a stopping server serves on while ready fails, for a balancer to notice"},
    {.name = "GracefulShutdownTimeout", SERVER(graceful_timeout_ms), DURATION(0),
     .fallback = "30s",
     .help = "How long requests may take to drain before they are cut; 0 is no limit"},
    {.name = "StartTimeout", SERVER(start_timeout_ms), DURATION(1),
     .fallback = "30s",
     .help = "How long a generation may take to become ready"},
    {.name = "CrashDrainTimeout", SERVER(crash_drain_timeout_ms), DURATION(0),
     .fallback = "5s",
     .help = "How long the requests running beside a crash may take to finish"},
    {.name = "WatchdogTimeout", SERVER(watchdog_timeout_ms), DURATION(0),
     .fallback = "10s",
     .help = "A generation whose loops are silent this long, and 1s at least, is replaced; 0 is never"},
    {.name = "User", .syntax = "NAME|NUMBER", SERVER(account.user), .type = VALUE_WORD,
     .derived = "unchanged",
     .help = "The user that a generation becomes before it loads a module"},
    {.name = "Group", .syntax = "NAME|NUMBER", SERVER(account.group), .type = VALUE_WORD,
     .derived = "the User's own group, or unchanged",
     .help = "The group that a generation takes before it loads a module"},

    /* TLS and HTTP/2 */
    {.name = "SSLCertificateFile", .syntax = "FILE", .contexts = IN_SERVER | IN_HOST,
     .apply = apply_certificate,
     .help = "A PEM certificate, then its intermediates; one line for each kind of key"},
    {.name = "SSLCertificateKeyFile", .syntax = "FILE", .contexts = IN_SERVER | IN_HOST,
     .apply = apply_certificate_key, .derived = "the certificate's file",
     .help = "Its private key, as PEM with no pass phrase"},
    {.name = "SSLCertificateChainFile", .syntax = "FILE", .contexts = IN_SERVER | IN_HOST,
     .apply = apply_certificate_chain,
     .help = "Further intermediates to send"},
    {.name = "SSLEngine", .syntax = "On|Off", .contexts = IN_SERVER | IN_HOST,
     .apply = apply_ssl_engine,
     .help = "Only checks that Listen, which turns TLS on, says the same"},
    {.name = "SSLProtocol", .syntax = "[+|-]all|TLSv1.2|TLSv1.3...", .contexts = IN_SERVER | IN_HOST,
     .optional_words = 15, .apply = apply_ssl_protocol, .fallback = "all",
     .help = "The versions of TLS that clients may use"},
    {.name = "SSLCipherSuite", .syntax = "[SSL|TLSv1.3] CIPHERS", .contexts = IN_SERVER | IN_HOST,
     .optional_words = 1, .apply = apply_cipher_suite, .fallback = DEFAULT_CIPHERS,
     .help = "The ciphers of TLS 1.2 as OpenSSL writes them, or those of TLS 1.3"},
    {.name = "SSLHonorCipherOrder", HOST(tls.honours_order), CHOICE(off_on, "On|Off"),
     .fallback = "Off",
     .help = "Whether the server's order of ciphers counts, and not the client's"},
    {.name = "SSLSessionTickets", HOST(tls.has_tickets), CHOICE(off_on, "On|Off"),
     .fallback = "On",
     .help = "Whether clients may resume a session"},
    {.name = "Protocols", .syntax = "h2|h2c|http/1.1...", .contexts = IN_SERVER | IN_HOST,
     .optional_words = 7, .apply = apply_protocols, .fallback = "h2 http/1.1",
     .help = "h2 is HTTP/2 over TLS, h2c without; the first that a client offers is taken"},
    {.name = "H2MaxSessionStreams", SERVER(max_streams), COUNT(1, 10000),
     .fallback = "100",
     .help = "Requests at once on one HTTP/2 connection"},
    {.name = "H2WindowSize", SERVER(stream_window), SIZE(1024, 16 << 20),
     .fallback = "256K",
     .help = "How much of a body an HTTP/2 client may send ahead of its handler"},

    /* Logs */
    {.name = "ErrorLog", .syntax = "FILE", .contexts = IN_SERVER, .apply = apply_error_log,
     .derived = "standard error",
     .help = "Where the server and its modules log"},
    {.name = "LogLevel", .syntax = "emerg|alert|crit|error|warn|notice|info|debug",
     SERVER(log_level), .type = VALUE_CHOICE, .choices = log_level_names, .fallback = "warn",
     .help = "The least severe level that is logged; notices always are"},
    {.name = "LogFormat", .syntax = "FORMAT NICKNAME", .contexts = IN_SERVER | IN_HOST,
     .extra_words = 1, .apply = apply_log_format,
     .help = "Names a format for CustomLog"},
    {.name = "CustomLog", .syntax = "FILE FORMAT|NICKNAME", .contexts = IN_SERVER | IN_HOST,
     .extra_words = 1, .apply = apply_custom_log,
     .help = "Adds an access log; a host without one uses those of the top level"},
    {.name = "StatsLogInterval", SERVER(stats_interval_ms), DURATION_OR_OFF,
     .fallback = "off",
     .help = "How often each executor's counters are written to the error log"},

    /* Plugins */
    {.name = "Collect", .syntax = "TYPE [OPTION=VALUE]...", .contexts = IN_SERVER,
     .optional_words = 32, .apply = apply_collect,
     .help = "Gives the server's figures to a module's collector, every=10s"},
    {.name = "Notify", .syntax = "NAME TYPE [OPTION=VALUE]...", .contexts = IN_SERVER,
     .extra_words = 1, .optional_words = 32, .apply = apply_notify,
     .help = "Sends alarms by a module's notifier; all take timeout, per-minute, executors, kinds"},
    {.name = "ConfigCentre", CENTRE,
     .help = "Takes live executor settings from a module's config centre; all take timeout, every"},
    {.name = "ConfigCenter", CENTRE, .help = "The same as ConfigCentre"},

    /* Executors */
    {.name = "<Executor", .syntax = "NAME", .contexts = IN_SERVER, .apply = apply_executor,
     .help = "Defines or configures a pool of worker threads"},
    {.name = "MinSpareThreads", EXECUTOR(min_spare_threads), COUNT(0, 100000),
     .derived = "10, at most MaxThreads",
     .help = "Threads that are started ahead and kept alive"},
    {.name = "MaxThreads", EXECUTOR(max_threads), COUNT(1, 100000),
     .fallback = "200",
     .help = "The most threads, and so the most handlers running at once"},
    {.name = "MaxIdleTime", EXECUTOR(max_idle_ms), DURATION(0),
     .fallback = "60s",
     .help = "A thread above the minimum leaves after idling this long"},
    {.name = "MaxQueueSize", EXECUTOR(max_queue_size), COUNT(0, 10000000),
     .derived = "5 x MaxThreads",
     .help = "Requests that may wait for a thread; further ones get 503"},
    {.name = "Growth", EXECUTOR(growth), CHOICE(growths, "eager|lazy"),
     .fallback = "eager",
     .help = "eager starts a thread before it queues; lazy does so only when the queue is full"},
    {.name = "ReservedThreads", EXECUTOR(reserved_threads), COUNT(0, 100000),
     .derived = "MaxThreads / 50, rounded down",
     .help = "A route takes one of the last this many only while it holds fewer than remain free"},
    {.name = "OfferTimeout", EXECUTOR(offer_timeout_ms), DURATION(0),
     .fallback = "0",
     .help = "How long a request waits for room in a full queue before RejectPolicy applies"},
    {.name = "RejectPolicy", EXECUTOR(reject_policy),
     CHOICE(reject_policies, "abort|discard|discard-oldest|caller-runs"),
     .fallback = "abort",
     .help = "With a full queue: 503; close; 503 for the oldest waiter; wait for room"},
    {.name = "QueueTimeout", EXECUTOR(queue_timeout_ms), DURATION_OR_OFF,
     .fallback = "off",
     .help = "A request not started this long after it was submitted gets 503 and never runs"},
    {.name = "QueuePolicy", EXECUTOR(queue_policy), CHOICE(queue_policies, "fifo|codel"),
     .fallback = "fifo",
     .help = "codel serves a standing queue newest first, and gives 503 to the old requests"},
    {.name = "CodelTarget", EXECUTOR(codel_target_ms), DURATION(1),
     .fallback = "5ms",
     .help = "The wait that codel accepts; it sheds requests at twice this"},
    {.name = "CodelInterval", EXECUTOR(codel_interval_ms), DURATION(1),
     .fallback = "100ms",
     .help = "How long every wait must pass CodelTarget before codel acts"},
    {.name = "RunTimeout", EXECUTOR(run_timeout_ms), DURATION_OR_OFF,
     .fallback = "off",
     .help = "After this long in a handler the client gets 504, and the handler is asked to give up"},
    {.name = "StuckThreshold", EXECUTOR(stuck_threshold_ms), DURATION_OR_OFF,
     .fallback = "30s",
     .help = "After this long in a handler its stack is logged, once"},
    {.name = "StallThreshold", EXECUTOR(stall_threshold_ms), DURATION_OR_OFF,
     .fallback = "10s",
     .help = "Requests waiting and none completing for this long is logged as a stall"},
    SHARE_ALARM(ALARM_LIVENESS, "Liveness", "10s", "this share of MaxThreads busy"),
    SHARE_ALARM(ALARM_CAPACITY, "Capacity", "5s", "this share of MaxQueueSize queued"),
    COUNT_ALARM(ALARM_REJECT, "Reject", "10m", "requests rejected"),
    COUNT_ALARM(ALARM_QUEUE_TIMEOUT, "QueueTimeout", "10m", "requests expired in the queue"),
    COUNT_ALARM(ALARM_RUN_TIMEOUT, "RunTimeout", "10m", "handlers past RunTimeout"),
    COUNT_ALARM(ALARM_STALL, "Stall", "10m", "requests waiting in a stall"),
    COUNT_ALARM(ALARM_STUCK, "Stuck", "10m", "handlers past StuckThreshold"),
    COUNT_ALARM(ALARM_CRASH, "Crash", "10m", "crashes"),
    COUNT_ALARM(ALARM_RELOAD, "Reload", "0", "failed reloads in a row"),
    COUNT_ALARM(ALARM_CENTRE_VALUE, "CentreValue", "0", "values of a config centre refused in a row"),
    ALARM(ALARM_CENTRE_DOWN, "CentreDown", "NUMBER", 1000000000, "1", "1m", "10m",
          "this many config centres not connected"),
    COUNT_ALARM(ALARM_SETTINGS, "Settings", "0", "changed settings"),
    {.name = "AlarmClearAfter", FOR_ALARMS(alarm_clear_ms), DURATION(500),
     .fallback = "10s",
     .help = "How long its cause must be gone before an alarm clears"},
    {.name = "ThreadNamePrefix", .syntax = "NAME", EXECUTOR(thread_name_prefix), .type = VALUE_WORD,
     .needs_reload = true, .derived = "the executor's name",
     .help = "What top -H and gdb call the threads, before their numbers"},
    {.name = "ThreadNice", EXECUTOR(thread_nice), COUNT(-20, 19),
     .needs_reload = true, .fallback = "0",
     .help = "The threads' nice value; 0 leaves them the server's"},
    {.name = "ThreadStackSize", EXECUTOR(thread_stack_bytes), SIZE(128 << 10, 1 << 30),
     .needs_reload = true, .fallback = "1M",
     .help = "The size of each thread's stack"},
    {.name = "TaskWrapper", .syntax = "MODULE...", .contexts = IN_EXECUTOR,
     .optional_words = MAX_WRAPPERS - 1, .needs_reload = true, .apply = apply_task_wrapper,
     .help = "Runs those modules' wrappers around every request and task, the first outermost"},

    /* Hosts */
    {.name = "<VirtualHost", .syntax = "ADDRESS[:PORT]...", .contexts = IN_SERVER,
     .optional_words = 63, .apply = apply_virtual_host,
     .help = "Applies its content to the requests for one site; an address is an IP address or *"},
    {.name = "ServerName", .syntax = "[SCHEME://]NAME[:PORT]", .contexts = IN_SERVER | IN_HOST,
     .apply = apply_server_name, .derived = "none; logs show the top level's, or the machine's name",
     .help = "The name that chooses this host among those of its address"},
    {.name = "ServerAlias", .syntax = "NAME...", .contexts = IN_HOST,
     .optional_words = 999, .apply = apply_server_alias,
     .help = "Further names of this host, which may have the wildcards * and ?"},

    /* Redirects */
    {.name = "Redirect", .syntax = "[STATUS] [/PATH] [URL]", REDIRECT, .optional_words = 2,
     .help = "Sends the client to URL, with the rest of the path; in a location, None exempts it"},
    {.name = "RedirectPermanent", .syntax = "/PATH URL", REDIRECT, .extra_words = 1,
     .help = "The same as Redirect permanent"},
    {.name = "RedirectTemp", .syntax = "/PATH URL", REDIRECT, .extra_words = 1,
     .help = "The same as Redirect temp"},

    /* Locations */
    {.name = "<Location", .syntax = "PATH", .contexts = IN_SERVER | IN_HOST, .apply = apply_location,
     .help = "Applies its content to a path and all below it"},
    {.name = "SetHandler", .syntax = "MODULE|None", LOCATION(handler), .type = VALUE_WORD,
     .help = "Mounts a module here"},
    {.name = "Require", .syntax = "PROVIDER [WORD]...", .contexts = IN_LOCATION,
     .optional_words = 1000, .apply = apply_require,
     .derived = "those of the location around it, or all granted",
     .help = "Who may come in, by any line: all granted|denied, local, ip ADDRESS..., or a module's"},
    {.name = "Filter", .syntax = "MODULE...", .contexts = IN_LOCATION,
     .optional_words = 31, .apply = apply_filter,
     .help = "Runs those modules' filters around the handler, the first outermost"},
    {.name = "Executor", .syntax = "NAME", LOCATION(executor_name), .type = VALUE_WORD,
     .derived = "that of the location around it, or default",
     .help = "The pool that runs the handlers"},
    {.name = "LimitRequestBody", LOCATION(body_limit), SIZE(0, TERABYTE),
     .derived = "that of the location around it, or the server's",
     .help = "A larger body gets 413; 0 is no limit"},
    {.name = "ErrorDocument", .syntax = "STATUS MESSAGE|/PATH|URL|default [TYPE]", .contexts = IN_LOCATION,
     .extra_words = 1, .optional_words = 1, .apply = apply_local_error_document,
     .derived = "that of the location around it, or the server's",
     .help = "What is sent for an error, in place of the server's own text"},
};
/* clang-format on */

const size_t directive_count = array_length(directives);
