#include "base/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { FLUSH_SIZE = 1 << 18, WRITE_BACK_SIZE = 4 << 20, NAME_ATTEMPTS = 64 };

static ov_status_e fail_to_write(const char *path) {
    return fail(errno == ENOENT ? NOT_FOUND : GENERAL_ERROR, "cannot write %s: %s", path,
                strerror(errno));
}

void sink_fail(sink *s, ov_status_e status) {
    if (s->status == OK) s->status = status;
}

/* Makes an empty file under a new name in the folder of `path`. */
static ov_status_e create_beside(const char *path, char **name, int *file) {
    static atomic_uint serial;
    const char *slash = strrchr(path, '/');
    const int folder = slash ? (int)(slash + 1 - path) : 0;
    const size_t capacity = (size_t)folder + 64;
    char *text = mem_alloc(capacity, 1);
    if (!text) return fail_no_memory();
    for (int attempt = 0; attempt < NAME_ATTEMPTS; attempt++) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        (void)snprintf(text, capacity, "%.*s.pyov-%x-%x-%lx.tmp", folder, path, (unsigned)getpid(),
                       atomic_fetch_add(&serial, 1), (unsigned long)now.tv_nsec);
        *file = open(text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (*file >= 0) {
            *name = text;
            return OK;
        }
        if (errno != EEXIST) break;
    }
    const ov_status_e status = fail_to_write(path);
    mem_free(text);
    return status;
}

static ov_status_e open_file(sink *s, const char *path) {
    char resolved[PATH_MAX];
    s->file = -1;
    s->path = mem_strdup(realpath(path, resolved) ? resolved : path);
    if (!s->path) return fail_no_memory();
    s->file = open(path, O_WRONLY | O_CLOEXEC);
    if (s->file < 0)
        return errno == ENOENT ? create_beside(s->path, &s->temporary, &s->file)
                               : fail_to_write(path);
    struct stat old;
    if (fstat(s->file, &old) != 0) return fail_to_write(path);
    if (!S_ISREG(old.st_mode)) return OK;
    close(s->file);
    s->file = -1;
    TRY(create_beside(s->path, &s->temporary, &s->file));
    (void)fchmod(s->file, old.st_mode & 0777); /* some file systems have no modes */
    return OK;
}

void sink_open(sink *s, const char *path) { s->status = open_file(s, path); }

void sink_close(sink *s) {
    if (s->path && s->file >= 0) close(s->file);
    if (s->temporary) unlink(s->temporary);
    mem_free(s->temporary);
    mem_free(s->path);
    mem_free(s->bytes);
    *s = (sink){0};
}

static ov_status_e write_fully(const sink *s, const char *data, size_t size) {
    while (size) {
        const ssize_t done = write(s->file, data, size);
        if (done < 0 && errno == EINTR) continue;
        if (done <= 0) return fail_to_write(s->path);
        data += done;
        size -= (size_t)done;
    }
    return OK;
}

/* The disk is set to work as the file grows, so that a commit has little left to wait for. */
static void write_out(sink *s, const char *data, size_t size) {
    if (s->status == OK) s->status = write_fully(s, data, size);
    if (s->size - s->on_its_way < WRITE_BACK_SIZE || !s->temporary) return;
    (void)sync_file_range(s->file, (off_t)s->on_its_way, 0, SYNC_FILE_RANGE_WRITE);
    s->on_its_way = s->size;
}

static void flush(sink *s) {
    write_out(s, s->bytes, s->used);
    s->used = 0;
}

void sink_expect(sink *s, size_t size) {
    if (s->path || s->status != OK) return;
    s->status = mem_reserve(&s->bytes, &s->capacity, s->used + size + 1, 1);
    if (s->status == OK) mem_make_dense(s->bytes, s->capacity);
}

/* Room for `size` more bytes, which count as written; or NULL after a failure. */
static char *extend(sink *s, size_t size) {
    if (s->path && s->used >= FLUSH_SIZE) flush(s);
    if (s->status == OK) s->status = mem_reserve(&s->bytes, &s->capacity, s->used + size + 1, 1);
    if (s->status != OK) return NULL;
    s->used += size;
    s->size += size;
    return s->bytes + s->used - size;
}

void sink_write(sink *s, const void *data, size_t size) {
    if (s->path && size >= FLUSH_SIZE) {
        flush(s);
        for (size_t done = 0; done < size; done += WRITE_BACK_SIZE) {
            const size_t part = min_size(size - done, WRITE_BACK_SIZE);
            s->size += part;
            write_out(s, (const char *)data + done, part);
        }
    } else if (size) {
        char *to = extend(s, size);
        if (to) memcpy(to, data, size);
    }
}

void sink_print(sink *s, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *to = extend(s, length);
    if (!to) return;
    va_start(arguments, format);
    (void)vsnprintf(to, length + 1, format, arguments);
    va_end(arguments);
}

void sink_copy(sink *s, const buffer *from, size_t offset, size_t size) {
    if (size && buffer_is_resident(from)) {
        sink_write(s, (const char *)from->data + offset, size);
        return;
    }
    for (size_t done = 0; done < size; done += FLUSH_SIZE) {
        const size_t part = min_size(size - done, FLUSH_SIZE);
        char *to = extend(s, part);
        if (!to) return;
        s->status = buffer_read(from, offset + done, part, to);
    }
}

void sink_align(sink *s, size_t alignment) {
    const size_t size = round_up(s->size, alignment) - s->size;
    char *to = extend(s, size);
    if (to) memset(to, 0, size);
}

ov_status_e sink_take(sink *s, buffer **out) {
    *out = NULL;
    extend(s, 0);
    TRY(s->status);
    char *bytes = s->bytes;
    const size_t size = s->used;
    *s = (sink){0};
    return buffer_borrow(bytes, size, mem_free, bytes, out);
}

static ov_status_e finish(sink *s, bool durable) {
    flush(s);
    TRY(s->status);
    if (durable && s->temporary && fsync(s->file) != 0 && errno != EINVAL)
        return fail_to_write(s->path);
    const int file = s->file;
    s->file = -1;
    return close(file) == 0 ? OK : fail_to_write(s->path);
}

static ov_status_e put_in_place(sink *s) {
    if (s->temporary && rename(s->temporary, s->path) != 0) return fail_to_write(s->path);
    mem_free(s->temporary);
    s->temporary = NULL;
    return OK;
}

ov_status_e sink_commit(sink *s, bool durable) {
    TRY(finish(s, durable));
    return put_in_place(s);
}

/* Replaces both files, keeping the old first one under `spare` until the second is in place. */
static ov_status_e replace_pair(sink *first, sink *second, const char *spare) {
    const bool existed = rename(first->path, spare) == 0;
    ov_status_e status = existed || errno == ENOENT ? OK : fail_to_write(first->path);
    if (status == OK) status = put_in_place(first);
    if (status == OK) status = put_in_place(second);
    if (status != OK && existed)
        return rename(spare, first->path) == 0
                   ? status
                   : fail_within(status, "the old %s is now %s", first->path, spare);
    if (status != OK && !first->temporary) unlink(first->path);
    unlink(spare);
    return status;
}

ov_status_e sink_commit_pair(sink *first, sink *second) {
    TRY(first->status);
    TRY(second->status);
    TRY(finish(first, true));
    TRY(finish(second, true));
    if (!first->temporary) return put_in_place(second);
    char *spare;
    int file;
    TRY(create_beside(first->path, &spare, &file));
    close(file);
    const ov_status_e status = replace_pair(first, second, spare);
    mem_free(spare);
    return status;
}
