/* Preloaded into the simulation. It lets Python set both clocks, and see or fail every
 * write, truncation, deletion and fsync that SQLite really makes. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { WRITE, TRUNCATE, SYNC, UNLINK };

/* Nanoseconds. While one is zero, that clock is the real one. */
int64_t chaos_wall, chaos_monotonic;
/* Returns an errno to fail the call with, or zero. */
int (*chaos_hook)(int op, int fd, const void *data, int64_t size, int64_t offset);

#define HOOKED(op, fd, data, size, offset, ...)                            \
    int error = chaos_hook ? chaos_hook(op, fd, data, size, offset) : 0;   \
    return error ? (errno = error, -1) : syscall(__VA_ARGS__)

int clock_gettime(clockid_t id, struct timespec *time) {
    int64_t ns = id == CLOCK_REALTIME ? chaos_wall
               : id == CLOCK_MONOTONIC ? chaos_monotonic : 0;
    if (!ns) return syscall(SYS_clock_gettime, id, time);
    *time = (struct timespec){ns / 1000000000, ns % 1000000000};
    return 0;
}

ssize_t pwrite(int fd, const void *data, size_t size, off_t at) {
    HOOKED(WRITE, fd, data, size, at, SYS_pwrite64, fd, data, size, at);
}
int ftruncate(int fd, off_t size) { HOOKED(TRUNCATE, fd, 0, 0, size, SYS_ftruncate, fd, size); }
int fsync(int fd) { HOOKED(SYNC, fd, 0, 0, 0, SYS_fsync, fd); }
int unlink(const char *path) { HOOKED(UNLINK, -1, path, 0, 0, SYS_unlinkat, AT_FDCWD, path, 0); }

ssize_t pwrite64(int fd, const void *data, size_t size, off64_t at) { return pwrite(fd, data, size, at); }
int ftruncate64(int fd, off64_t size) { return ftruncate(fd, size); }
int fdatasync(int fd) { return fsync(fd); }
