#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/memory.h"

enum { SECOND = 1000000000, SAMPLES = 8, SAMPLE_SIZE = 256 };

struct file {
    int descriptor;
    struct stat opened;
    bool sampled;
    char samples[SAMPLES][SAMPLE_SIZE]; /* of the contents, evenly spread */
    _Atomic uint64_t sampled_at;        /* the change time at which they were last the same */
    atomic_size_t references;
    char path[];
};

static uint64_t nanoseconds(struct timespec t) {
    return (uint64_t)t.tv_sec * SECOND + (uint64_t)t.tv_nsec;
}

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

/* Files are stamped by a clock that moves in ticks, of up to 2 s on some file systems. A write
 * within the tick of the one before would leave the time as it is. */
static void outwait_tick(uint64_t stamp) {
    const uint64_t over = stamp + (stamp % SECOND ? 1 : 2 * SECOND);
    for (struct timespec now; clock_gettime(CLOCK_REALTIME_COARSE, &now) == 0;) {
        const bool from_another_clock = stamp > nanoseconds(now) + SECOND / 50;
        if (nanoseconds(now) >= over || from_another_clock) return;
        nanosleep(&(struct timespec){.tv_nsec = SECOND / 2000}, NULL);
    }
}

static bool read_sample(const file *f, int index, char *to) {
    const off_t offset = f->opened.st_size / SAMPLES * index + f->opened.st_size / SAMPLES / 2;
    return pread(f->descriptor, to, SAMPLE_SIZE, offset) == SAMPLE_SIZE;
}

void file_watch(file *f) {
    outwait_tick(nanoseconds(f->opened.st_ctim));
    f->sampled = true;
    for (int i = 0; i < SAMPLES; i++) f->sampled &= read_sample(f, i, f->samples[i]);
    f->sampled_at = nanoseconds(f->opened.st_ctim);
}

/* A write sets the modification time before it changes any byte, so a check after reading is
 * enough. A copy that then puts the old time back, as `cp -p` may, moves only the change time.
 * Renaming and deleting move that too, so the samples decide. */
static bool is_unchanged(file *f) {
    struct stat now;
    if (fstat(f->descriptor, &now) != 0 || now.st_size != f->opened.st_size ||
        nanoseconds(now.st_mtim) != nanoseconds(f->opened.st_mtim))
        return false;
    if (!f->sampled || f->sampled_at == nanoseconds(now.st_ctim)) return true;
    char sample[SAMPLE_SIZE];
    for (int i = 0; i < SAMPLES; i++)
        if (!read_sample(f, i, sample) || memcmp(sample, f->samples[i], SAMPLE_SIZE) != 0)
            return false;
    f->sampled_at = nanoseconds(now.st_ctim);
    return true;
}

ov_status_e file_read(file *f, size_t offset, size_t size, void *to) {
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

file_origin file_origin_at(const file *f, size_t offset) {
    const struct stat *s = &f->opened;
    return (file_origin){s->st_dev,
                         s->st_ino,
                         (uint64_t)s->st_size,
                         nanoseconds(s->st_mtim),
                         nanoseconds(s->st_ctim),
                         offset};
}
