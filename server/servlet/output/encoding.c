/* Calls the encoders. A large file is encoded only as fast as its client reads, so it needs a fixed
 * amount of memory, and holds no thread while it waits. */
#include "servlet/output/encoding.h"

#include "servlet/api/response.h"
#include "servlet/api/send_file.h"
#include "servlet/request/request_log.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    SLICE_BYTES = 32 << 10,
    TURN_BYTES = 256 << 10, /* of a file per task; a file within this keeps a Content-Length */
    TURN_OUTPUT_BYTES = 64 << 10, /* ends a turn early, since a stalled client leaves it queued */
    /* Of MaxBufferedResponses for each file that is streamed. The front counts more than this, so
     * it cuts stalled clients before they have taken every place. */
    ENCODED_FILE_BYTES = 512 << 10,
    LEAST_ENCODED_FILES = 16,
    MAX_CACHED_FILE_BYTES = 4 << 20, /* before encoding, which holds a worker */
    MAX_GROWTH_BYTES = 4 << 10,      /* of a cached output over its file */
};

struct eg_output {
    struct buffer bytes;
};

struct encoding {
    struct eg_request *request;
    const struct interception *interception;
    bool is_cacheable; /* this and `variant` are from eg_allow_cached_output */
    unsigned variant;

    /* Guards the rest, and keeps the output in order. Take it before the async context's lock. */
    pthread_mutex_t lock;
    void *coder;
    size_t file_left;
    bool has_ended, is_mid_line;
    bool is_counted; /* in the store's `encoded_files` */
};

int eg_output_add(eg_output *output, const void *data, size_t size) {
    return size == 0 || buffer_append(&output->bytes, data, size) ? 0 : EG_ENOMEM;
}

/* Whose `begin` this thread is in, or NULL. */
static _Thread_local struct encoding *beginning;

int eg_allow_cached_output(eg_request *req, unsigned variant) {
    RESOLVE(req, EG_ECLOSED);
    if (!beginning || beginning->request != req)
        return request_misused(req, EG_ESTATE, "eg_allow_cached_output is for an encoder's begin");
    beginning->is_cacheable = true;
    beginning->variant = variant;
    return 0;
}

int encoding_begin(struct eg_request *request, const struct interception *interception,
                   long long size, struct encoding **encoding) {
    struct encoding *made = arena_alloc(&request->arena, sizeof *made);
    if (!made)
        return EG_ENOMEM;
    *made = (struct encoding){request, interception, .lock = PTHREAD_MUTEX_INITIALIZER};
    const struct eg_module *caller = current_module;
    current_module = interception->module;
    BIND_HANDLE(request);
    request->is_in_head_hook = true;
    beginning = made;
    made->coder =
        interception->interceptor->encoder->begin(current_handle.handle, interception->state, size);
    beginning = NULL;
    request->is_in_head_hook = false;
    current_module = caller;
    *encoding = made->coder ? made : NULL;
    return 0;
}

void encoding_free(struct encoding *encoding) {
    const struct eg_module *caller = current_module;
    BIND_HANDLE(encoding->request);
    current_module = encoding->interception->module;
    encoding->interception->interceptor->encoder->end(encoding->coder);
    current_module = caller;
    encoding->request->site->bodies.encoded_files -= encoding->is_counted;
    pthread_mutex_destroy(&encoding->lock);
}

static int encode(struct encoding *encoding, const void *data, size_t size, eg_flush flush,
                  eg_output *output) {
    const struct eg_module *caller = current_module;
    BIND_HANDLE(encoding->request);
    current_module = encoding->interception->module;
    int error = encoding->interception->interceptor->encoder->encode(encoding->coder, data, size,
                                                                     flush, output);
    if (error)
        request_log(encoding->request, LEVEL_ERROR, "the encoder of module \"%s\" returned %s",
                    current_module->descriptor->name, module_result(error).text);
    current_module = caller;
    encoding->has_ended = error || flush == EG_FLUSH_END;
    return error;
}

/* Encodes up to TURN_BYTES of the file, and ends the encoding if that was the rest. */
static int encode_file(struct encoding *encoding, eg_output *output) {
    struct response_file *file = &encoding->request->file;
    char slice[SLICE_BYTES];
    size_t enough = output->bytes.size + TURN_OUTPUT_BYTES;
    for (size_t done = 0;
         done < TURN_BYTES && output->bytes.size < enough && encoding->file_left > 0;) {
        size_t wanted = encoding->file_left < sizeof slice ? encoding->file_left : sizeof slice;
        ssize_t count = file_read(file, slice, wanted);
        if (count <= 0) {
            request_log(encoding->request, LEVEL_ERROR, "cannot read the response's file: %s",
                        count < 0 ? strerror(errno) : "it has shrunk");
            return EG_EIO;
        }
        file->offset += count;
        encoding->file_left -= (size_t)count;
        done += (size_t)count;
        int error = encode(encoding, slice, (size_t)count, EG_FLUSH_NONE, output);
        if (error)
            return error;
    }
    return encoding->file_left > 0 ? 0 : encode(encoding, "", 0, EG_FLUSH_END, output);
}

/* ---- A body that is whole ---- */

static int encode_all(struct encoding *encoding, eg_output *output) {
    const struct response *response = &encoding->request->response;
    if (!response->file)
        return encode(encoding, response->body ? response->body : "", response->body_size,
                      EG_FLUSH_END, output);
    int error = 0;
    while (!error && !encoding->has_ended)
        error = encode_file(encoding, output);
    return error;
}

static int set_body(struct response *response, const char *body, size_t size) {
    response->file = NULL;
    response->body = body;
    response->body_size = size;
    return body ? 0 : EG_ENOMEM;
}

/* A large body must count toward MaxBufferedResponses like any other, since the front copies it. */
static int send_cached(struct eg_request *request, struct cache_entry *entry) {
    request->file.source->encoded = entry;
    size_t size = entry->size - 1; /* without its NUL */
    return set_body(&request->response,
                    size > LARGE_BODY_BYTES ? response_copy_body(request, entry->data, size)
                                            : entry->data,
                    size);
}

/* Also fills `reserved`, unless that is NULL. */
static int replace_body(struct eg_request *request, struct encoding *encoding,
                        struct cache_entry *reserved) {
    struct cache *cache = request->site->file_cache;
    eg_output output = {0};
    int error = encode_all(encoding, &output);
    const struct buffer *bytes = &output.bytes;
    char *copy = !error && reserved && bytes->size > 0 && bytes->size < reserved->size
                     ? malloc(bytes->size + 1)
                     : NULL;
    if (copy) {
        cache_publish(cache, reserved, memcpy(copy, bytes->data, bytes->size + 1), bytes->size + 1);
        error = send_cached(request, reserved);
    } else if (!error) {
        error = set_body(&request->response, response_copy_body(request, bytes->data, bytes->size),
                         bytes->size);
    }
    if (!copy)
        cache_drop(cache, reserved);
    buffer_free(&output.bytes);
    return error;
}

/* Returns the cached output for the response's file, or NULL. It may then set `*reserved` to the
 * entry that is to take the output. */
static struct cache_entry *find_output(const struct encoding *encoding,
                                       struct cache_entry **reserved) {
    struct cache *cache = encoding->request->site->file_cache;
    const struct response_file *file = encoding->request->response.file;
    if (!cache || !encoding->is_cacheable || !file || file->parts ||
        encoding->file_left != file->source->version.size ||
        encoding->file_left > MAX_CACHED_FILE_BYTES)
        return NULL;

    const struct source_file *source = file->source;
    struct {
        uint64_t encoder, variant;
        struct file_version version;
    } name = {(uintptr_t)encoding->interception->interceptor->encoder, encoding->variant,
              source->version};
    struct cache_key key = {&name, sizeof name};
    struct cache_entry *entry = cache_find(cache, key);
    if (entry || !(source->bytes || version_is_reliable(source->fd, &source->version)))
        return entry;

    *reserved = cache_reserve(cache, key, encoding->file_left + MAX_GROWTH_BYTES, CACHE_EVICT_ANY);
    if (*reserved && !source->bytes && !version_await_writes(source->fd)) {
        cache_drop(cache, *reserved);
        *reserved = NULL;
    }
    return NULL;
}

/* The front cannot bound these, since it sees nothing of a file that waits for its first turn. */
static bool count_file(struct body_store *store, struct encoding *encoding) {
    encoding->is_counted = true;
    return ++store->encoded_files <=
           MAX(store->response_limit / ENCODED_FILE_BYTES, LEAST_ENCODED_FILES);
}

/* The async context submits the encoder's tasks once it publishes the response. */
static int stream_file(struct eg_request *request, struct encoding *encoding) {
    int error = count_file(&request->site->bodies, encoding) ? async_open(request) : EG_EBUSY;
    if (error)
        return error;
    struct response *response = &request->response;
    response->is_streamed = true;
    response->file = NULL;
    response->body_size = 0;
    if (response_sends_body(request))
        file_keep(request);
    else
        encoding->has_ended = true;
    pthread_mutex_lock(&request->async->lock);
    request->async->encoding = encoding;
    request->async->state.is_encoded = true;
    pthread_mutex_unlock(&request->async->lock);
    return 0;
}

struct refusal encoding_take_body(struct eg_request *request, struct encoding *encoding) {
    encoding->file_left = request->response.file ? request->response.body_size : 0;
    struct cache_entry *reserved = NULL, *cached = find_output(encoding, &reserved);
    bool is_large = !cached && !reserved && encoding->file_left > TURN_BYTES;
    int error = cached     ? send_cached(request, cached)
                : is_large ? stream_file(request, encoding)
                           : replace_body(request, encoding, reserved);
    if (error || !is_large)
        encoding_free(encoding);
    if (is_large && error == EG_EBUSY)
        return (struct refusal){503, "encoded files fill MaxBufferedResponses"};
    return (struct refusal){.status = error ? 500 : 0};
}

/* ---- A stream ---- */

/* Under the encoding's lock: queues the output for the dispatcher, and frees `output`. */
static int pass_on(struct async_context *async, eg_output *output, int error) {
    size_t size = error ? 0 : output->bytes.size;
    struct piece *piece = size > 0 ? malloc(sizeof *piece + size) : NULL;
    if (piece) {
        piece->size = size;
        memcpy(piece->data, output->bytes.data, size);
    } else if (size > 0) {
        error = EG_ENOMEM;
    }
    buffer_free(&output->bytes);

    pthread_mutex_lock(&async->lock);
    bool goes_on = async->state.end == STREAM_GOES_ON;
    if (goes_on && piece)
        async_append(async, piece);
    else
        free(piece);
    if (goes_on && (error || async->encoding->has_ended)) {
        async->state.end = error ? STREAM_FAILED : STREAM_WHOLE;
        async_close_output(async);
        async->request->async_ops->notify(async->request);
    }
    pthread_mutex_unlock(&async->lock);
    return goes_on ? error : EG_ECLOSED;
}

static int flush_through(struct async_context *async, const char *data, size_t size) {
    struct encoding *encoding = async->encoding;
    eg_output output = {0};
    if (encoding->has_ended)
        return EG_ECLOSED;
    encoding->is_mid_line = data[size - 1] != '\n';
    return pass_on(async, &output, encode(encoding, data, size, EG_FLUSH_NOW, &output));
}

int encoding_write(struct async_context *async, struct piece *piece) {
    pthread_mutex_lock(&async->encoding->lock);
    int error = flush_through(async, piece->data, piece->size);
    pthread_mutex_unlock(&async->encoding->lock);
    free(piece);
    return error;
}

void encoding_comment(struct async_context *async) {
    pthread_mutex_lock(&async->encoding->lock);
    if (!async->encoding->is_mid_line)
        flush_through(async, ":\n", strlen(":\n"));
    pthread_mutex_unlock(&async->encoding->lock);
}

void encoding_continue(struct async_context *async) {
    struct encoding *encoding = async->encoding;
    eg_output output = {0};
    pthread_mutex_lock(&encoding->lock);
    pass_on(async, &output, encoding->has_ended ? 0 : encode_file(encoding, &output));
    pthread_mutex_unlock(&encoding->lock);
}
