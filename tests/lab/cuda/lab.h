/* What the stand-ins of NVIDIA's libraries share. This folder is built into one library, on which each of them depends.
 *
 * Nothing here is a measurement: work moves its GPU's clock by its size over a fixed, round rate, and waiting for it
 * sleeps that long. To cost next to nothing, an allocation above WINDOW holds only data that repeats. */
#include <stddef.h>

extern int strcmp(const char *, const char *);
extern char *strstr(const char *, const char *);
extern int snprintf(char *, size_t, const char *, ...);
extern void *memmove(void *, const void *, size_t);
extern void *calloc(size_t, size_t);
extern void *realloc(void *, size_t);
extern void free(void *);

#define WINDOW (1L << 20)
/* The period of what a kernel writes to a large allocation. */
#define SHORT_PERIOD 1024L

/* CUresult, of cuda.h. */
enum { INVALID_VALUE = 1, OUT_OF_MEMORY, NOT_INITIALIZED, UNAVAILABLE = 46, INVALID_DEVICE = 101 };
enum { INVALID_CONTEXT = 201, PEER_ACCESS_UNSUPPORTED = 217, INVALID_PTX = 218, INVALID_HANDLE = 400, NOT_FOUND = 500 };
enum { NOT_READY = 600, ILLEGAL_ADDRESS = 700, PEER_ACCESS_ALREADY_ENABLED = 704, PEER_ACCESS_NOT_ENABLED = 705 };

struct gpu {
    char address[16], state[16];
    /* 90 for compute capability 9.0. A GPU with no memory of its own shares the host's. */
    int capability, memory_mib, links;
    unsigned peers;
    long allocated, products;
    double clock_ms, waited_ms;
};

struct buffer { struct gpu *gpu; char *data; long size, period; };

extern struct gpu *lab_current;

/* Whether the current GPU has that fault. */
int lab_is(const char *state);
/* Adds work to the current GPU. */
void lab_queue(double ms);
/* From now until this process ends, nvidia-smi shows the current GPU under load. */
void lab_load(void);
/* An error code unless a context is current and the stream is one of its own. */
int lab_check_stream(void *stream);
/* Null for a range that was not allocated. */
struct buffer *lab_buffer(long pointer, long size);
/* The byte at a device pointer. What follows it is valid up to the end of the period. */
char *lab_at(long pointer);
/* For writing the whole buffer: gives it that period, unless it is small. It returns the period that it has. */
long lab_restart(struct buffer *buffer, long period);
/* The kernels of nccl.c. */
int lab_write_addend(void **parameters, long threads);
int lab_count_right_sums(void **parameters, long threads);
