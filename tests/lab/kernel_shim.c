/* Preloaded into every process of a node, for what a mount cannot simulate: uname(2); /proc/modules, which a host
 * kernel without module support does not have; and GPU device files that open with no driver behind them. */
#include <stddef.h>

extern void *dlsym(void *, const char *);
extern int strcmp(const char *, const char *);
extern int strncmp(const char *, const char *, size_t);
extern long read(int, void *, size_t);
extern int close(int);

#define NEXT(name) dlsym((void *)-1L, name)

static const char *moved(const char *path)
{
    return path && !strcmp(path, "/proc/modules") ? "/run/lab/proc/modules" : path;
}

#define O_CLOEXEC 02000000
#define O_PATH 010000000

/* Such a descriptor shows under /proc/PID/fd and reaches no device, also on a host with real GPUs. */
static long inert(const char *path, long flags)
{
    return path && !strncmp(path, "/dev/nvidia", 11) ? O_PATH | (flags & O_CLOEXEC) : flags;
}

/* On x86_64 and aarch64 all these arguments travel in registers, so one shape fits every call. */
#define PATH_FIRST(name, first) \
    long name(const char *path, long a, long b) \
    { \
        static long (*next)(const char *, long, long); \
        if (!next) next = NEXT(#name); \
        return next(moved(path), first, b); \
    }

#define PATH_SECOND(name, first) \
    long name(long folder, const char *path, long a, long b, long c) \
    { \
        static long (*next)(long, const char *, long, long, long); \
        if (!next) next = NEXT(#name); \
        return next(folder, moved(path), first, b, c); \
    }

#define OPEN(name) PATH_FIRST(name, inert(path, a))
#define OPEN_AT(name) PATH_SECOND(name, inert(path, a))
#define LOOK(name) PATH_FIRST(name, a)
#define LOOK_AT(name) PATH_SECOND(name, a)

OPEN(open) OPEN(open64) OPEN(__open_2) OPEN(__open64_2)
OPEN_AT(openat) OPEN_AT(openat64) OPEN_AT(__openat_2)
LOOK(fopen) LOOK(fopen64) LOOK(access) LOOK(stat) LOOK(stat64) LOOK(lstat) LOOK(lstat64)
LOOK_AT(fstatat) LOOK_AT(fstatat64) LOOK_AT(faccessat) LOOK_AT(statx)

struct names { char system[65], node[65], release[65]; };

int uname(struct names *names)
{
    int (*next)(struct names *) = NEXT("uname");
    int status = next(names);
    int file = status ? -1 : (int)open("/proc/sys/kernel/osrelease", 0, 0);

    if (file >= 0) {
        long length = read(file, names->release, sizeof names->release);
        if (length > 0) names->release[length - 1] = 0;
        close(file);
    }
    return status;
}
