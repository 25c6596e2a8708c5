/* Sends a front its commands. It obeys them in order, so each is recorded as it is sent, and only a
 * load or a connect may have to be taken back. */
#include "supervisor/children/front_child.h"

#include "base/clock.h"
#include "base/must.h"
#include "channel/channel.h"
#include "http/messages.h"
#include "ipc/protocol.h"
#include "os/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

enum {
    LINK_RETRY_MS = 1000
};

/* ---- Configs ---- */

static bool is_same_id(int64_t a, int64_t b, int64_t own) {
    return (a == UNSET ? own : a) == (b == UNSET ? own : b);
}

/* An unchanged IOThreads keeps the front even if the usable CPUs have changed. */
bool front_child_can_take(const struct front_child *front, const struct config *config) {
    const struct account *has = &front->child.account, *wanted = &config->process.account;
    const struct config *current = &front->child.snapshot->config;
    return config->connections.uses_uring == current->connections.uses_uring &&
           is_same_id(has->uid, wanted->uid, geteuid()) &&
           is_same_id(has->gid, wanted->gid, getegid()) &&
           (config->process.io_threads == current->process.io_threads ||
            io_thread_count(config) == front->loop_count);
}

static void drop_candidate(struct front_child *front) {
    snapshot_release(front->candidate);
    front->candidate = NULL;
    front->load_command = 0;
}

/* The document leaves out the listeners, since reading a Listen line may need the DNS. */
static json_t *load_message(const struct config *config) {
    json_t *listens = json_array();
    for (size_t i = 0; i < config->listen_count; i++)
        json_array_append_new(listens, json_pack("{s:o, s:b}", "text",
                                                 json_text(config->listens[i].written.text),
                                                 "is_secure", config->listens[i].is_secure));
    return json_pack("{s:s, s:o}", "type", "load", "listens", listens);
}

void front_child_load(struct front_child *front, struct snapshot *snapshot,
                      const struct descriptors *descriptors, unsigned serial) {
    struct ipc_files files = {0};
    drop_candidate(front);
    diag_free(&front->load_refusal);
    front->offered_serial = serial;
    ipc_files_add(&files, open(snapshot->document_file, O_RDONLY | O_CLOEXEC));
    ipc_files_add(&files, credentials_share(&snapshot->credentials));
    ipc_files_add_copies(&files, &front->child.supervisor->tickets, 1);
    ipc_files_add_copies(&files, &descriptors->error_log, 1);
    ipc_files_add_copies(&files, descriptors->logs, snapshot->config.logs.access_file_count);
    ipc_files_add_copies(&files, descriptors->listeners, descriptors->listener_count);
    if (files.has_lost_one) {
        diag_add(&front->load_refusal, NOWHERE, "cannot give the front the snapshot %s: %s",
                 snapshot->folder, strerror(errno));
        ipc_files_close(&files);
        return;
    }
    front->candidate = snapshot_keep(snapshot);
    front->load_command = child_command(&front->child, load_message(&snapshot->config), &files);
    front->child.slow_command = front->load_command;
}

void front_child_discard(struct front_child *front) {
    if (front->candidate)
        child_command(&front->child, message_new("discard"), NULL);
    drop_candidate(front);
    diag_free(&front->load_refusal);
    front->offered_serial = front->child.supervisor->config_serial;
}

/* ---- Links ---- */

static struct front_link *link_of(struct list *link) {
    return container_of(link, struct front_link, link);
}

static void free_link(struct front_link *link) {
    list_remove(&link->link);
    free(link);
}

struct front_link *front_child_find_link(const struct front_child *front, unsigned generation) {
    list_each (link, &front->links) {
        if (link_of(link)->generation == generation)
            return link_of(link);
    }
    return NULL;
}

static void note_failed_link(struct front_child *front, unsigned generation, const char *why) {
    snprintf(front->link_refusal, sizeof front->link_refusal,
             "cannot connect %s to generation %u: %.*s", child_name(&front->child).text, generation,
             (int)strcspn(why, "\n"), why);
    front->link_retry_ms = clock_ms() + LINK_RETRY_MS;
}

/* Returns 0 or -errno. */
static int create_channels(size_t count, size_t lane_count, struct ipc_files *for_front,
                           struct ipc_files *for_generation) {
    for (size_t i = 0; i < count; i++) {
        union channel_files front, generation;
        int error = channel_create(&front, &generation, board_bytes(lane_count));
        if (error) {
            ipc_files_close(for_front);
            ipc_files_close(for_generation);
            return error;
        }
        for (size_t j = 0; j < CHANNEL_FILES; j++) {
            ipc_files_add(for_front, front.each[j]);
            ipc_files_add(for_generation, generation.each[j]);
        }
    }
    return 0;
}

bool front_child_connect(struct front_child *front, struct child *generation) {
    unsigned number =
        generation->number ? generation->number : generation->supervisor->last_number + 1;
    struct ipc_files for_front = {0}, for_generation = {0};
    int error =
        create_channels(front->loop_count, generation->lane_count, &for_front, &for_generation);
    if (error) {
        note_failed_link(front, number, strerror(-error));
        return false;
    }
    ipc_send_files(&generation->ipc, message_new("connect"), &for_generation);
    json_t *message = json_pack("{s:s, s:i, s:i}", "type", "connect", "generation", number, "pid",
                                generation->process.pid);
    struct front_link *link = must(malloc(sizeof *link));
    *link = (struct front_link){
        .generation = number, .connect_command = child_command(&front->child, message, &for_front)};
    list_append(&front->links, &link->link);
    return true;
}

void front_child_give_up(struct front_child *front, struct front_link *link, bool has_ended) {
    child_command(&front->child,
                  json_pack("{s:s, s:i, s:b}", "type", "give-up", "generation", link->generation,
                            "ended", has_ended),
                  NULL);
    link->is_given_up = true;
    if (front->generation == link->generation)
        front->generation = 0;
    if (has_ended)
        free_link(link);
}

/* ---- Stages ---- */

static void advance_stage(struct child *child, enum child_stage stage) {
    if (child->stage >= stage)
        return;
    child->stage = stage;
    child->stage_ms = clock_ms();
}

void front_child_switch(struct front_child *front, unsigned generation, bool takes_config,
                        bool retires) {
    struct child *child = &front->child;
    struct front_link *link = front_child_find_link(front, generation);
    front->switch_command =
        child_command(child,
                      json_pack("{s:s, s:i, s:b, s:b}", "type", "switch", "generation", generation,
                                "config", takes_config, "retire", retires),
                      NULL);
    front->generation = generation;
    if (link)
        link->is_used = true;
    if (takes_config) {
        snapshot_release(child->snapshot);
        child->snapshot = snapshot_keep(front->candidate);
        drop_candidate(front);
    }
    if (!child->has_served)
        child->last_answer_id = child->supervisor->last_query_id;
    child->has_served = true;
    advance_stage(child, retires ? CHILD_RETIRING : CHILD_SERVING);
}

void front_child_stop(struct front_child *front, bool at_once) {
    struct child *child = &front->child;
    child->is_stopped = true;
    child->is_cut |= at_once;
    drop_candidate(front);
    if (!child->has_served) {
        child_kill(child);
        return;
    }
    child_command(child, message_new(at_once ? "stop-now" : "stop"), NULL);
    advance_stage(child, CHILD_RETIRING);
    if (at_once)
        child_kill_within(child, EXIT_GRACE_MS);
}

void front_child_take_done(struct front_child *front, const char *refusal) {
    child_take_done(&front->child, refusal);
    uint64_t command = front->child.commands_done;
    if (command == front->load_command && !*refusal) {
        advance_stage(&front->child, CHILD_READY);
    } else if (command == front->load_command) {
        diag_add_lines(&front->load_refusal, refusal);
        drop_candidate(front);
    }
    list_each (link, &front->links) {
        if (link_of(link)->connect_command != command || !*refusal)
            continue;
        note_failed_link(front, link_of(link)->generation, refusal);
        free_link(link_of(link));
    }
}

void front_child_free(struct front_child *front) {
    list_each (link, &front->links) {
        free_link(link_of(link));
    }
    drop_candidate(front);
    diag_free(&front->load_refusal);
    json_decref(front->last_answer);
    child_free(&front->child);
}
