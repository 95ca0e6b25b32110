/* libcuda, without its kernels. Names and codes are those of cuda.h. */
#include "lab.h"

extern void *popen(const char *, const char *);
extern int pclose(void *);
extern char *fgets(char *, int, void *);
extern int sscanf(const char *, const char *, ...);
extern int memfd_create(const char *, unsigned);
extern int ftruncate(int, long);
extern void *mmap(void *, size_t, int, int, int, long);
extern int open(const char *, int, ...);
extern int creat(const char *, unsigned);
extern int dprintf(int, const char *, ...);
extern int close(int);
extern int getpid(void);
extern int pause(void);
extern int usleep(unsigned);

#ifndef ASK
#define ASK "exec /usr/lib/lab/run cuda init"
#endif
#ifndef LOAD
#define LOAD "/run/lab/load-%s"
#endif
#define READ_WRITE 3
#define SHARED_FIXED_POPULATED 0x8011
#define PRIVATE_ANONYMOUS 0x22
#define PATH_ONLY 012000000
#define MOST_GPUS 16
#define MOST_BUFFERS 1024

struct stream { struct gpu *gpu; };
struct event { struct gpu *gpu; int is_recorded; double ms; };

struct gpu *lab_current;
static struct gpu gpus[MOST_GPUS];
/* A device pointer is a buffer's number above an offset, so the host cannot read through it. */
static struct buffer buffers[MOST_BUFFERS];
static int gpu_count;

int lab_is(const char *state) { return !strcmp(lab_current->state, state); }
void lab_queue(double ms) { lab_current->clock_ms += ms; }

void lab_load(void)
{
    static struct gpu *loaded;
    char path[200];
    int file;

    if (loaded == lab_current) return;
    loaded = lab_current;
    snprintf(path, sizeof path, LOAD, loaded->address);
    if ((file = creat(path, 0644)) < 0) return;
    dprintf(file, "%d", getpid());
    close(file);
}

int cuInit(unsigned flags)
{
    static const int codes[] = {0, 100, 802, 803};
    void *listing;
    char line[100];
    unsigned answer;

    if (flags) return INVALID_VALUE;
    if (!(listing = popen(ASK, "r"))) return 999;
    gpu_count = 0;
    while (gpu_count < MOST_GPUS && fgets(line, sizeof line, listing)) {
        struct gpu *gpu = gpus + gpu_count;

        gpu->capability = 90, gpu->memory_mib = 81559, gpu->links = 18;
        if (sscanf(line, "%15s %15s %d %d %d", gpu->address, gpu->state, &gpu->capability, &gpu->memory_mib,
                   &gpu->links) >= 2)
            gpu_count++;
    }
    answer = (unsigned)pclose(listing) >> 8;
    return answer < 4 ? codes[answer] : 999;
}

static int known(int device)
{
    return !gpu_count ? NOT_INITIALIZED : device < 0 || device >= gpu_count ? INVALID_DEVICE : 0;
}

static int is_context(struct gpu *context) { return context >= gpus && context < gpus + gpu_count; }

int cuDeviceGetCount(int *count) { *count = gpu_count; return known(0); }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return known(ordinal); }

int cuDeviceGetPCIBusId(char *text, int length, int device)
{
    if (!known(device)) snprintf(text, length, "%s", gpus[device].address);
    return known(device);
}

int cuDeviceGetAttribute(int *value, int attribute, int device)
{
    if (known(device)) return known(device);
    switch (attribute) {
    case 16: *value = 100; return 0;
    case 18: case 100: *value = !gpus[device].memory_mib; return 0;
    case 75: *value = gpus[device].capability / 10; return 0;
    case 76: *value = gpus[device].capability % 10; return 0;
    }
    return INVALID_VALUE;
}

int cuDevicePrimaryCtxRetain(struct gpu **context, int device)
{
    if (known(device)) return known(device);
    if (!strcmp(gpus[device].state, "unavailable")) return UNAVAILABLE;
    *context = gpus + device;
    open("/dev/nvidiactl", PATH_ONLY);
    return 0;
}

int cuCtxSetCurrent(struct gpu *context)
{
    if (context && !is_context(context)) return INVALID_CONTEXT;
    lab_current = context;
    return 0;
}

int cuDeviceCanAccessPeer(int *can, int device, int peer)
{
    if (known(device) || known(peer)) return INVALID_DEVICE;
    *can = device != peer && gpus[device].links && gpus[peer].links;
    return 0;
}

int cuCtxEnablePeerAccess(struct gpu *peer, unsigned flags)
{
    if (!lab_current || !is_context(peer)) return INVALID_CONTEXT;
    if (flags) return INVALID_VALUE;
    if (peer == lab_current || !peer->links || !lab_current->links) return PEER_ACCESS_UNSUPPORTED;
    if (lab_current->peers >> (peer - gpus) & 1) return PEER_ACCESS_ALREADY_ENABLED;
    lab_current->peers |= 1u << (peer - gpus);
    return 0;
}

int cuCtxDisablePeerAccess(struct gpu *peer)
{
    if (!lab_current || !is_context(peer)) return INVALID_CONTEXT;
    if (!(lab_current->peers >> (peer - gpus) & 1)) return PEER_ACCESS_NOT_ENABLED;
    lab_current->peers &= ~(1u << (peer - gpus));
    return 0;
}

/* Streams and events. */

static int await(struct gpu *gpu)
{
    while (!strcmp(gpu->state, "hang")) pause();
    if (gpu->clock_ms > gpu->waited_ms) usleep((gpu->clock_ms - gpu->waited_ms) * 1000);
    gpu->waited_ms = gpu->clock_ms;
    return 0;
}

int lab_check_stream(void *stream)
{
    return !lab_current ? INVALID_CONTEXT : stream && ((struct stream *)stream)->gpu != lab_current ? INVALID_HANDLE : 0;
}

int cuCtxSynchronize(void) { return lab_current ? await(lab_current) : INVALID_CONTEXT; }

int cuStreamCreate(struct stream **stream, unsigned flags)
{
    if (!lab_current) return INVALID_CONTEXT;
    if (flags > 1) return INVALID_VALUE;
    *stream = calloc(1, sizeof **stream);
    (*stream)->gpu = lab_current;
    return 0;
}

int cuStreamSynchronize(struct stream *stream) { return stream ? await(stream->gpu) : cuCtxSynchronize(); }

int cuStreamQuery(struct stream *stream)
{
    struct gpu *gpu = stream ? stream->gpu : lab_current;

    return !gpu ? INVALID_CONTEXT : !strcmp(gpu->state, "hang") ? NOT_READY : await(gpu);
}

int cuEventCreate(struct event **event, unsigned flags)
{
    if (!lab_current) return INVALID_CONTEXT;
    if (flags > 7) return INVALID_VALUE;
    *event = calloc(1, sizeof **event);
    (*event)->gpu = lab_current;
    return 0;
}

int cuEventRecord(struct event *event, struct stream *stream)
{
    if (!event || event->gpu != (stream ? stream->gpu : lab_current)) return INVALID_HANDLE;
    event->is_recorded = 1, event->ms = event->gpu->clock_ms;
    return 0;
}

int cuEventSynchronize(struct event *event) { return event ? await(event->gpu) : INVALID_HANDLE; }

int cuEventElapsedTime(float *ms, struct event *start, struct event *end)
{
    if (!start || !end || !start->is_recorded || !end->is_recorded || start->gpu != end->gpu) return INVALID_HANDLE;
    if (end->ms > end->gpu->waited_ms) return NOT_READY;
    *ms = end->ms - start->ms;
    return 0;
}

/* Memory. */

static long capacity(void) { return (lab_current->memory_mib ? lab_current->memory_mib : 120000L) << 20; }
static long unallocated(void) { return capacity() - (512L << 20) - lab_current->allocated; }

int cuMemGetInfo_v2(long *is_free, long *total)
{
    if (!lab_current) return INVALID_CONTEXT;
    *is_free = unallocated(), *total = capacity();
    return 0;
}

int cuMemAlloc_v2(long *pointer, long size)
{
    long number = 1;

    if (!lab_current) return INVALID_CONTEXT;
    if (size <= 0) return INVALID_VALUE;
    while (number < MOST_BUFFERS && buffers[number].gpu) number++;
    if (number == MOST_BUFFERS || size > unallocated()) return OUT_OF_MEMORY;
    buffers[number].gpu = lab_current, buffers[number].size = size;
    buffers[number].period = size > WINDOW ? SHORT_PERIOD : size;
    buffers[number].data = calloc(1, buffers[number].period);
    lab_current->allocated += size;
    *pointer = number << 40;
    return 0;
}

static long offset_of(long pointer) { return pointer & ((1L << 40) - 1); }

struct buffer *lab_buffer(long pointer, long size)
{
    long number = pointer >> 40;

    if (number < 1 || number >= MOST_BUFFERS || !buffers[number].gpu) return 0;
    return offset_of(pointer) + size <= buffers[number].size ? buffers + number : 0;
}

char *lab_at(long pointer)
{
    struct buffer *buffer = lab_buffer(pointer, 0);

    return buffer->data + offset_of(pointer) % buffer->period;
}

long lab_restart(struct buffer *buffer, long period)
{
    if (buffer->size > WINDOW && buffer->period != period)
        buffer->data = realloc(buffer->data, buffer->period = period);
    return buffer->period;
}

int cuMemFree_v2(long pointer)
{
    struct buffer *buffer = lab_buffer(pointer, 0);

    if (!buffer || offset_of(pointer)) return INVALID_VALUE;
    buffer->gpu->allocated -= buffer->size;
    buffer->gpu = 0;
    free(buffer->data);
    return 0;
}

int cuMemHostAlloc(char **pointer, long size, unsigned flags)
{
    int file;
    long at;

    if (!lab_current) return INVALID_CONTEXT;
    file = memfd_create("pinned", 0);
    *pointer = mmap(0, size + WINDOW, 0, PRIVATE_ANONYMOUS, -1, 0);
    if (ftruncate(file, WINDOW) || *pointer == (char *)-1L) return OUT_OF_MEMORY;
    for (at = 0; at < size; at += WINDOW) mmap(*pointer + at, WINDOW, READ_WRITE, SHARED_FIXED_POPULATED, file, 0);
    close(file);
    return 0;
}

int cuMemFreeHost(void *pointer) { return !pointer || (long)pointer % 4096 ? INVALID_VALUE : 0; }

static long least(long one, long other) { return one < other ? one : other; }

static void load_bytes(char *target, long pointer, long size)
{
    struct buffer *buffer = lab_buffer(pointer, 0);
    long done, piece;

    for (done = 0; done < size; done += piece) {
        piece = least(size - done, buffer->period - offset_of(pointer + done) % buffer->period);
        memmove(target + done, lab_at(pointer + done), piece);
    }
}

/* `source` repeats with `period`. A large write replaces all of the buffer, and a small one shows in every window. */
static void store_bytes(long pointer, const char *source, long period, long size)
{
    struct buffer *buffer = lab_buffer(pointer, 0);
    long done, piece;

    if (size > WINDOW) {
        lab_restart(buffer, period);
        memmove(buffer->data, source, period);
        return;
    }
    piece = buffer->period;
    for (done = piece, lab_restart(buffer, WINDOW); done < buffer->period; done += piece)
        memmove(buffer->data + done, buffer->data, piece);
    for (done = 0; done < size; done += piece) {
        piece = least(least(size - done, period - done % period), WINDOW - offset_of(pointer + done) % WINDOW);
        memmove(lab_at(pointer + done), source + done % period, piece);
    }
}

static int transfer(void *stream, int is_valid, long size, double gbytes_per_s)
{
    if (lab_check_stream(stream)) return lab_check_stream(stream);
    if (!is_valid) return INVALID_VALUE;
    lab_queue(size / gbytes_per_s / 1e6);
    return 0;
}

static double link_rate(void) { return lab_current && lab_is("slow") ? 5 : 50; }

int cuMemsetD32Async(long target, unsigned word, long count, void *stream)
{
    unsigned words[SHORT_PERIOD / 4];
    int at, error = transfer(stream, lab_buffer(target, 4 * count) && target % 4 == 0, 4 * count, 2000);

    for (at = 0; at < SHORT_PERIOD / 4; at++) words[at] = word;
    if (!error) store_bytes(target, (char *)words, SHORT_PERIOD, 4 * count);
    return error;
}

int cuMemcpyHtoDAsync_v2(long target, char *source, long size, void *stream)
{
    int error = transfer(stream, source && lab_buffer(target, size), size, link_rate());

    if (!error) store_bytes(target, source, least(size, WINDOW), size);
    return error;
}

int cuMemcpyDtoHAsync_v2(char *target, long source, long size, void *stream)
{
    int error = transfer(stream, target && lab_buffer(source, size), size, link_rate());

    if (!error) load_bytes(target, source, least(size, WINDOW));
    return error;
}

static int copy_on_device(long target, long source, long size, void *stream, double gbytes_per_s)
{
    static char passing[WINDOW];
    struct buffer *from = lab_buffer(source, size);
    int error = transfer(stream, from && lab_buffer(target, size), size, gbytes_per_s);
    long period = error ? 0 : least(size, from->period);

    if (error) return error;
    load_bytes(passing, source, period);
    store_bytes(target, passing, period, size);
    return 0;
}

int cuMemcpyDtoDAsync_v2(long target, long source, long size, void *stream)
{
    return copy_on_device(target, source, size, stream, 1000);
}

int cuMemcpyPeerAsync(long target, struct gpu *to, long source, struct gpu *from, long size, void *stream)
{
    double rate;
    int error;

    if (!is_context(to) || !is_context(from)) return INVALID_CONTEXT;
    if (!lab_buffer(target, size) || lab_buffer(target, size)->gpu != to) return INVALID_VALUE;
    if (!lab_buffer(source, size) || lab_buffer(source, size)->gpu != from) return INVALID_VALUE;
    rate = from->peers >> (to - gpus) & 1 ? 20.0 * least(from->links, to->links) : 40;
    if (!strcmp(from->state, "slow-pair") && !strcmp(to->state, "slow-pair")) rate /= 2;
    error = copy_on_device(target, source, size, stream, rate);
    if (!error && !strcmp(to->state, "bad-link")) *lab_at(target) ^= 4;
    return error;
}
