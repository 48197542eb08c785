#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

struct file {
    int descriptor;
    struct stat opened;
    atomic_size_t references;
    char path[];
};

static ov_status_e open_regular(file *f) {
    /* Without O_NONBLOCK, opening a pipe would wait for its writer. */
    f->descriptor = open(f->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (f->descriptor < 0 || fstat(f->descriptor, &f->opened) != 0) {
        const int cause = errno;
        return fail(cause == ENOENT || cause == ENOTDIR ? NOT_FOUND : GENERAL_ERROR,
                    "cannot open '%s': %s", f->path, strerror(cause));
    }
    if (!S_ISREG(f->opened.st_mode))
        return fail(GENERAL_ERROR, "'%s' is a %s, expected a regular file", f->path,
                    S_ISDIR(f->opened.st_mode) ? "folder" : "pipe or device");
    return OK;
}

ov_status_e file_open(const char *path, file **out, size_t *size) {
    *out = NULL;
    const size_t path_size = strlen(path) + 1;
    file *f = mem_zalloc(1, sizeof *f + path_size);
    if (!f) return fail_no_memory();
    memcpy(f->path, path, path_size);
    f->references = 1;
    const ov_status_e status = open_regular(f);
    *size = (size_t)f->opened.st_size;
    if (status == OK)
        *out = f;
    else
        file_release(f);
    return status;
}

file *file_retain(file *f) {
    f->references++;
    return f;
}

void file_release(file *f) {
    if (!f || --f->references) return;
    if (f->descriptor >= 0) close(f->descriptor);
    mem_free(f);
}

/* A write sets the modification time before it changes any byte, so a check after reading is
 * enough. Renaming and deleting change neither this time nor the contents. */
static bool is_unchanged(const file *f) {
    struct stat now;
    return fstat(f->descriptor, &now) == 0 && now.st_size == f->opened.st_size &&
           now.st_mtim.tv_sec == f->opened.st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == f->opened.st_mtim.tv_nsec;
}

ov_status_e file_read(const file *f, size_t offset, size_t size, void *to) {
    size_t done = 0;
    while (done < size) {
        const ssize_t got =
            pread(f->descriptor, (char *)to + done, size - done, (off_t)(offset + done));
        if (got == 0) break;
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR)
            return fail(GENERAL_ERROR, "cannot read '%s': %s", f->path, strerror(errno));
    }
    if (done < size || !is_unchanged(f))
        return fail(GENERAL_ERROR,
                    "'%s' was changed after the model was read from it; read it again", f->path);
    return OK;
}

static uint64_t nanoseconds(struct timespec t) {
    return (uint64_t)t.tv_sec * 1000000000 + (uint64_t)t.tv_nsec;
}

file_origin file_origin_at(const file *f, size_t offset) {
    const struct stat *s = &f->opened;
    return (file_origin){s->st_dev,
                         s->st_ino,
                         (uint64_t)s->st_size,
                         nanoseconds(s->st_mtim),
                         nanoseconds(s->st_ctim),
                         offset};
}
