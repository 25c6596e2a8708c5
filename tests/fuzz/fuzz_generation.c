/* Whatever a damaged generation does to its channel, the front goes on, and other requests are
 * served. The input is a row of `struct step`. Each has a client, a generation or the supervisor do
 * one thing, and then usually lets the front run. */
#include "damage.h"

#include "base/log.h"
#include "front/exchange/links.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>

static const char CONFIG[] =
    "SpoolDir \"%s\"\n"
    "Protocols h2c http/1.1\n"
    "Timeout 1h\n"
    "KeepAliveTimeout 1h\n"
    "RequestReadTimeout header=0 body=0\n"
    "MaxBufferedResponses 1M\n"
    "CustomLog /dev/null \"%%h %%{remote}p %%u %%r %%>s %%b %%O %%X %%{X-Request-Id}o\"\n";

enum {
    MAX_STEPS = 100,
    MAX_TURNS = 2000, /* before the front must have nothing left to do */
    WAIT_MS = 3500,
    MAX_WAITS = 10, /* so that no request waits long enough to be refused */
    WATCHED_DESCRIPTORS = 256,

    /* In a step's `action`. */
    ACTION_MASK = 0x1f,
    KEEPS_FRONT_STILL = 0x20,
    KEEPS_CLIENTS_DEAF = 0x40,
    KEEPS_DISK_STILL = 0x80,
};

static struct front_loop *loop;
static unsigned waits;

/* ---- Letting things run ---- */

static void take_report(_Atomic unsigned *report) {
    unsigned generation = atomic_exchange(report, 0);
    if (generation)
        players[generation - 1].has_failed = true;
}

static bool run_once(unsigned keeps) {
    bool has_moved = clients_send();
    has_moved |= front_rig_turn();
    take_report(&loop->front->damaged_generation);
    take_report(&loop->front->lost_generation);
    has_moved |= !(keeps & KEEPS_DISK_STILL) && front_rig_run_disk();
    for (unsigned i = 0; i < CLIENTS && !(keeps & KEEPS_CLIENTS_DEAF); i++)
        has_moved |= client_receive(i);
    return has_moved;
}

static void settle(unsigned keeps) {
    for (unsigned turns = 0; run_once(keeps); turns++)
        REQUIRE(turns < MAX_TURNS);
}

static bool serve_healthily(void) {
    bool has_served = false;
    for (unsigned i = 0; i < player_count; i++)
        has_served |= !players[i].is_damaged && player_serve(&players[i]);
    return has_served;
}

/* ---- The steps of the others ---- */

static void request(struct step step) {
    static const size_t UPLOADS[] = {0, 0, 5, 5, 2000, 60000, 70000, MAX_BODY_BYTES};
    static const size_t RESPONSES[] = {5, 0, 2000, 100000};
    client_request(step.who % CLIENTS,
                   (struct request){.upload_size = CHOOSE(UPLOADS, step.a),
                                    .healthy_size = CHOOSE(RESPONSES, step.b),
                                    .is_head = step.c % 8 == 6,
                                    .is_1_0 = step.c % 8 == 7,
                                    .is_chunked = step.d & 1,
                                    .expects_continue = step.d & 2},
                   step.d & 4);
}

static void move_client(struct step step) {
    static void (*const MOVES[])(unsigned) = {client_release, client_interrupt, client_leave};
    CHOOSE(MOVES, step.a)(step.who % CLIENTS);
}

static void serve(struct step step) {
    (void)step;
    serve_healthily();
}

/* The last player is kept for the end. */
static void reload(struct step step) {
    if (player_count < MAX_PLAYERS - 1)
        player_start(step.a & 1);
}

/* The clients catch up first, since the front may rightly cut any that has stalled. */
static void wait_a_while(struct step step) {
    (void)step;
    settle(0);
    if (waits++ < MAX_WAITS)
        front_rig_pass_time(WAIT_MS);
}

/* ---- The steps that concern a damaged player ---- */

/* The supervisor finds it hung, or it ends, or the supervisor sees that before the front does. */
static void fail(struct player *player, struct step step) {
    if (step.a % 3 != 0)
        player_end(player);
    if (step.a % 3 != 1)
        links_give_up(loop, player->generation, player->has_ended);
    player->has_failed |= step.a % 3 != 1;
}

/* The front looks at the reader's position only when the room that it knows of is used up, which
 * would take many steps. */
static void leave_no_room(struct player *player, struct step step) {
    list_each (entry, &loop->links) {
        struct link *link = container_of(entry, struct link, entry);
        if (link->generation != player->generation)
            continue;
        link->channel.out.available = 0;
        player->channel.in.shared->read = link->channel.out.position - RING_BYTES + step.a;
    }
}

/* NULL if none is left. 0 is the newest. */
static struct player *choose_damaged(uint8_t choice) {
    struct player *damaged[MAX_PLAYERS];
    unsigned count = 0;
    for (unsigned i = player_count; i-- > 0;)
        if (players[i].is_damaged && !players[i].has_ended)
            damaged[count++] = &players[i];
    return count > 0 ? damaged[choice < 0xc0 ? 0 : choice % count] : NULL;
}

/* ---- An input ---- */

static void take_step(struct step step) {
    static const struct action {
        void (*of_others)(struct step step);
        void (*of_damaged)(struct player *player, struct step step);
    } ACTIONS[] = {
        {request, NULL},
        {move_client, NULL},
        {serve, NULL},
        {reload, NULL},
        {wait_a_while, NULL},
        {NULL, damage_respond},
        {NULL, damage_send_body},
        {NULL, damage_send_other},
        {NULL, damage_begin},
        {NULL, damage_read},
        {NULL, damage_scribble},
        {NULL, damage_descriptor},
        {NULL, damage_crash},
        {NULL, fail},
        {NULL, leave_no_room},
    };
    const struct action *action = &CHOOSE(ACTIONS, step.action & ACTION_MASK);
    if (action->of_others)
        action->of_others(step);
    else if (choose_damaged(step.who))
        action->of_damaged(choose_damaged(step.who), step);
    if (!(step.action & KEEPS_FRONT_STILL))
        settle(step.action);
}

/* Otherwise no generation would serve, and none would be started. */
static void require_service_or_report(void) {
    const struct player *last = &players[player_count - 1];
    REQUIRE(loop->serving || last->has_failed);
}

static void end_players(bool damaged) {
    for (unsigned i = 0; i < player_count; i++) {
        if (players[i].is_damaged != damaged)
            continue;
        player_end(&players[i]);
        links_give_up(loop, players[i].generation, true);
    }
}

/* A healthy generation takes over, and serves all that is left. */
static void finish(void) {
    settle(0);
    require_service_or_report();
    player_start(false);
    end_players(true);
    for (unsigned i = 0; i < CLIENTS; i++)
        client_release(i);
    do
        settle(0);
    while (serve_healthily());

    clients_finish();
    end_players(false);
    settle(0);
    front_rig_require_empty();
    REQUIRE(list_empty(&loop->links));
}

static int count_descriptors(void) {
    struct pollfd all[WATCHED_DESCRIPTORS];
    int count = 0;
    for (int fd = 0; fd < WATCHED_DESCRIPTORS; fd++)
        all[fd] = (struct pollfd){.fd = fd};
    REQUIRE(poll(all, WATCHED_DESCRIPTORS, 0) >= 0);
    for (int fd = 0; fd < WATCHED_DESCRIPTORS; fd++)
        count += !(all[fd].revents & POLLNVAL);
    return count;
}

/* Otherwise libFuzzer's timer would end a call that blocks, before that counts as a hang. */
static void restart_calls_after_alarms(void) {
    struct sigaction action;
    REQUIRE(sigaction(SIGALRM, NULL, &action) == 0);
    action.sa_flags |= SA_RESTART;
    REQUIRE(sigaction(SIGALRM, &action, NULL) == 0);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    static struct document document;
    static struct config config;
    char text[sizeof CONFIG + PATH_MAX];
    (void)argc, (void)argv;
    snprintf(text, sizeof text, CONFIG, scratch_folder());
    read_own_config(&document, &config, text);
    log_set_level(LEVEL_CRIT);
    loop = front_rig_open(&config);
    damage_open();
    return 0;
}

/* It starts with a healthy generation that has yet to answer a request of each protocol, and a
 * damaged one that serves. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    int descriptors = count_descriptors();
    restart_calls_after_alarms();
    request_count = player_count = waits = 0;
    player_start(false);
    take_step((struct step){.who = 2, .b = 2});
    take_step((struct step){.who = 1, .b = 2});
    player_start(true);

    for (size_t i = 0; i < size / sizeof(struct step) && i < MAX_STEPS; i++) {
        struct step step;
        memcpy(&step, data + i * sizeof step, sizeof step);
        take_step(step);
    }
    finish();
    REQUIRE(count_descriptors() == descriptors);
    return 0;
}
