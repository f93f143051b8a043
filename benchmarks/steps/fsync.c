/* Preloaded into each engine's process: counts its fsyncs, and can slow them down.
 * The file named by FSYNC_SHIM holds two 64-bit numbers that the benchmark shares:
 * the count, and the nanoseconds to add. */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static struct { int64_t count, delay; } *shared;

__attribute__((constructor)) static void attach(void) {
    int fd = open(getenv("FSYNC_SHIM"), O_RDWR);
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared == MAP_FAILED) abort();
    close(fd);
}

static int counted(long call, int fd) {
    __atomic_add_fetch(&shared->count, 1, __ATOMIC_RELAXED);
    if (shared->delay) nanosleep(&(struct timespec){0, shared->delay}, NULL);
    return syscall(call, fd);
}

int fsync(int fd) { return counted(SYS_fsync, fd); }
int fdatasync(int fd) { return counted(SYS_fdatasync, fd); }
