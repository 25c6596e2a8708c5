/* Read before server/base/arena.c, so that exact_arena.c can replace these two. */
#pragma once

#pragma weak arena_alloc
#pragma weak arena_release
