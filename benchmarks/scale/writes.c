/* Preloaded into Home Assistant: counts what it writes to the integration's folder.
 * The file named by WRITES_SHIM holds two 64-bit numbers: bytes, and fsyncs. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { BYTES, FSYNCS };
static int64_t *counts;

__attribute__((constructor)) static void attach(void) {
    int fd = open(getenv("WRITES_SHIM"), O_RDWR);
    counts = mmap(NULL, 2 * sizeof *counts, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (counts == MAP_FAILED) abort();
    close(fd);
}

static int count(int fd, int what, size_t amount) {
    char link[32], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/config/agent_ledger"))
        __atomic_add_fetch(&counts[what], amount, __ATOMIC_RELAXED);
    return fd;
}

ssize_t write(int fd, const void *data, size_t size) {
    return syscall(SYS_write, count(fd, BYTES, size), data, size);
}
ssize_t pwrite(int fd, const void *data, size_t size, off_t at) {
    return syscall(SYS_pwrite64, count(fd, BYTES, size), data, size, at);
}
ssize_t pwrite64(int fd, const void *data, size_t size, off64_t at) {
    return pwrite(fd, data, size, at);
}
int fsync(int fd) { return syscall(SYS_fsync, count(fd, FSYNCS, 1)); }
int fdatasync(int fd) { return syscall(SYS_fdatasync, count(fd, FSYNCS, 1)); }
