/* A user's last right password is remembered as a digest under this process's random key, beside
 * the user's line, and so is forgotten when the file changes. Any other check computes one hash. */
#include "passwords.h"

#include "user_file.h"

#include <apr_md5.h>
#include <apr_siphash.h>
#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* One request's check, on its thread's stack. */
struct check {
    const char *name, *password;
    uint64_t digest; /* of both; never 0 */
    uint64_t number; /* its place among the checks that have been listed */
    struct check *next;
};

/* One for each path, however many locations name it. */
struct checker {
    struct user_file file; /* first, for by_path */
    pthread_mutex_t lock;  /* guards all but the file's path, and is not held during a hash */
    struct check *hashing; /* the checks that others with the same digest wait for */
    uint64_t last_number;
    pthread_cond_t hashed;
};

static unsigned char key[APR_SIPHASH_KSIZE]; /* constant after passwords_start */
static pthread_mutex_t checkers_lock = PTHREAD_MUTEX_INITIALIZER;
static void *checkers; /* a tree by path, which checkers_lock guards */

/* ---- The files ---- */

static int by_path(const void *a, const void *b) {
    return strcmp(((const struct user_file *)a)->path, ((const struct user_file *)b)->path);
}

static struct checker *add_checker(const char *path) {
    struct checker *checker = malloc(sizeof *checker);
    if (!checker)
        return NULL;
    *checker = (struct checker){.file = {.path = path, .key = key},
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .hashed = PTHREAD_COND_INITIALIZER};
    if (tsearch(checker, &checkers, by_path))
        return checker;
    free(checker);
    return NULL;
}

/* NULL if out of memory. */
static struct checker *checker_for(const char *path) {
    pthread_mutex_lock(&checkers_lock);
    void **found = (void **)tfind(&(struct user_file){.path = path}, &checkers, by_path);
    struct checker *checker = found ? *found : add_checker(path);
    pthread_mutex_unlock(&checkers_lock);
    return checker;
}

static void free_checker(void *checker) {
    users_free(&((struct checker *)checker)->file.users);
    free(checker);
}

int passwords_start(void) {
    return getentropy(key, sizeof key) == 0 ? 0 : errno;
}

void passwords_stop(void) {
    tdestroy(checkers, free_checker);
    checkers = NULL;
}

/* ---- A check. The caller of each static function holds the checker's lock. ---- */

static bool is_remembered(const struct checker *checker, const struct check *check) {
    const struct user *user = users_find(&checker->file.users, check->name);
    return user && user->verified == check->digest;
}

/* The link to the listed check that has this digest, or else the list's last link. */
static struct check **find_hashing(struct checker *checker, uint64_t digest) {
    struct check **link = &checker->hashing;
    while (*link && (*link)->digest != digest)
        link = &(*link)->next;
    return link;
}

/* Releases the lock during the hash. */
static enum verdict hash_and_remember(struct checker *checker, const struct check *check) {
    struct user *user = users_find(&checker->file.users, check->name);
    struct password_hash hash = users_hash_for(&checker->file.users, check->name);
    uint64_t version = checker->file.version;
    pthread_mutex_unlock(&checker->lock);
    bool matches = hash.text[0] && apr_password_validate(check->password, hash.text) == APR_SUCCESS;
    pthread_mutex_lock(&checker->lock);

    if (!user)
        return VERDICT_UNKNOWN_USER;
    if (matches && checker->file.version == version)
        user->verified = check->digest;
    return matches ? VERDICT_RIGHT : VERDICT_WRONG_PASSWORD;
}

static enum verdict hash_for_all(struct checker *checker, struct check *check) {
    check->number = ++checker->last_number;
    check->next = checker->hashing;
    checker->hashing = check;
    enum verdict verdict = hash_and_remember(checker, check);
    *find_hashing(checker, check->digest) = check->next;
    pthread_cond_broadcast(&checker->hashed);
    return verdict;
}

/* Waits for the listed check that has this digest, but not for a later one, since those could
 * follow each other for ever. False if there is none. */
static bool await_first(struct checker *checker, uint64_t digest) {
    uint64_t last_number = checker->last_number;
    for (bool has_waited = false;; has_waited = true) {
        const struct check *first = *find_hashing(checker, digest);
        if (!first || first->number > last_number)
            return has_waited;
        pthread_cond_wait(&checker->hashed, &checker->lock);
    }
}

/* Simultaneous checks of one name and password wait for the first. If that fails, each computes
 * its own hash, so a failure is never shared. Whether the name is known plays no part in this. */
static enum verdict judge(struct checker *checker, struct check *check,
                          const struct file_look *look, int *error) {
    bool has_waited = await_first(checker, check->digest);
    if ((*error = user_file_refresh(&checker->file, look)))
        return VERDICT_UNREADABLE;
    if (is_remembered(checker, check))
        return VERDICT_RIGHT;
    return has_waited ? hash_and_remember(checker, check) : hash_for_all(checker, check);
}

enum verdict passwords_check(const char *path, const char *name, const char *password) {
    size_t size = (size_t)(password - name) + strlen(password);
    struct check check = {
        .name = name, .password = password, .digest = apr_siphash24(name, size, key) | 1};
    struct file_look look = user_file_look(path);
    struct checker *checker = checker_for(path);
    enum verdict verdict = VERDICT_UNREADABLE;
    int error = ENOMEM;
    if (checker) {
        pthread_mutex_lock(&checker->lock);
        verdict = judge(checker, &check, &look, &error);
        pthread_mutex_unlock(&checker->lock);
    }
    errno = error;
    return verdict;
}
