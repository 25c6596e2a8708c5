/* A file of users, as htpasswd writes it. */
#pragma once

enum verdict {
    VERDICT_UNREADABLE, /* errno says why */
    VERDICT_UNKNOWN_USER,
    VERDICT_WRONG_PASSWORD,
    VERDICT_RIGHT,
};

/* Reads the file anew, so it may block. Its timing does not reveal whether the user exists. */
enum verdict user_file_check(const char *path, const char *user, const char *password);
