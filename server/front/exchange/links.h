/* A loop's links to the generations: where its requests go, and what becomes of them when a
 * generation retires, crashes or ends. Only the loop may call these, unless a comment says
 * otherwise. */
#pragma once

#include "front/exchange/link.h"

/* Any thread. Takes the files. NULL with errno set on failure. */
struct link *link_new(struct front_loop *loop, unsigned generation, pid_t pid,
                      union channel_files files);
/* Any thread. For a link that was never started. */
void link_free(struct link *link);
/* The link lasts until its generation ends. */
void link_start(struct link *link);

/* From now on, new requests go to that generation. */
void links_switch(struct front_loop *loop, unsigned generation);
/* Takes back the requests that a generation has not begun, and sends it no more. If it has ended,
 * the others fail. Generation 0 stands for all. */
void links_give_up(struct front_loop *loop, unsigned generation, bool has_ended);

/* The steps of a turn, in order. The protocols have theirs between the first two. */
void links_receive(struct front_loop *loop);
/* Returns how many requests have been offered. */
size_t links_send(struct front_loop *loop);
/* False if there are messages to read. */
bool links_prepare_to_sleep(struct front_loop *loop);

/* For the first loop, in each sweep. */
void links_publish_cpu(struct front_loop *loop);
/* Call it in each sweep. */
void links_trim(struct front_loop *loop, int64_t now_ms);
