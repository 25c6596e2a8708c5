/* An intrusive, circular, doubly linked list. The same struct is the head and the link. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define array_length(array) (sizeof(array) / sizeof((array)[0]))

struct list {
    struct list *next, *previous;
};

/* The body may remove the current link, and no other. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `link` is a name to declare, not an expression. */
#define list_each(link, head)                                                                      \
    for (struct list *link = (head)->next, *link##_after = link->next; link != (head);             \
         link = link##_after, link##_after = link->next)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline void list_init(struct list *head) {
    head->next = head->previous = head;
}

static inline bool list_empty(const struct list *head) {
    return head->next == head;
}

static inline void list_prepend(struct list *head, struct list *link) {
    link->previous = head;
    link->next = head->next;
    head->next->previous = link;
    head->next = link;
}

static inline void list_append(struct list *head, struct list *link) {
    list_prepend(head->previous, link);
}

static inline struct list *list_remove(struct list *link) {
    link->previous->next = link->next;
    link->next->previous = link->previous;
    list_init(link);
    return link;
}

/* The list must not be empty. clang-tidy can follow this, and not list_remove(head->next). */
static inline struct list *list_remove_first(struct list *head) {
    struct list *first = head->next;
    head->next = first->next;
    head->next->previous = head;
    list_init(first);
    return first;
}

/* Moves all of `from` to the end of `to`. */
static inline void list_splice(struct list *to, struct list *from) {
    if (list_empty(from))
        return;
    from->next->previous = to->previous;
    to->previous->next = from->next;
    from->previous->next = to;
    to->previous = from->previous;
    list_init(from);
}
