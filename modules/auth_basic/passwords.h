/* Checks passwords against htpasswd files, and remembers the right ones. */
#pragma once

enum verdict {
    VERDICT_UNREADABLE, /* errno says why, as for user_file_refresh */
    VERDICT_UNKNOWN_USER,
    VERDICT_WRONG_PASSWORD,
    VERDICT_RIGHT,
};

/* Returns 0, or an errno if the system has no random bytes. */
int passwords_start(void);
void passwords_stop(void);

/* `password` follows the NUL of `name`, in the same array. `path` must last until passwords_stop.
 * Any thread may call this, and it may block. Its timing does not reveal whether the user exists.
 */
enum verdict passwords_check(const char *path, const char *name, const char *password);
