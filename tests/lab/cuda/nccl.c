/* libnccl, and the kernels that write and check its sums. Names and codes are those of nccl.h.
 *
 * The processes of a communicator really meet over TCP, at the one that made its id, and their data is really summed.
 * Where the real library would wait for good, so does this one. The rates are made up, by tests/lab/node/nccl.py. */
#include "lab.h"

extern void *popen(const char *, const char *);
extern int pclose(void *);
extern int fscanf(void *, const char *, ...);
extern char *getenv(const char *);
extern int open(const char *, int, ...);
extern int dprintf(int, const char *, ...);
extern int close(int);
extern int pause(void);
extern int getpid(void);
extern long getrandom(void *, size_t, unsigned);
extern int inet_pton(int, const char *, void *);
extern int socket(int, int, int);
extern int bind(int, const void *, unsigned);
extern int listen(int, int);
extern int accept(int, void *, unsigned *);
extern int connect(int, const void *, unsigned);
extern int getsockname(int, void *, unsigned *);
extern long send(int, const void *, size_t, int);
extern long recv(int, void *, size_t, int);

#ifndef ASK_NCCL
#define ASK_NCCL "exec /usr/lib/lab/run nccl describe"
#endif
#define INET 2
#define STREAM 1
#define WAIT_ALL 0x100
#define NO_SIGNAL 0x4000
#define APPEND_OR_CREATE 02101
#define MOST_LOCAL 16
#define MOST_PEERS 64
#define WORDS (SHORT_PERIOD / 4)
#define ARGUMENT(type, index) (*(type *)parameters[index])

enum { CUDA_ERROR = 1, SYSTEM_ERROR, INTERNAL_ERROR, INVALID_ARGUMENT, INVALID_USAGE, REMOTE_ERROR };
enum { UINT32 = 3, TYPES = 12, SUM = 0, OPERATIONS = 5 };

struct address { unsigned short family, port; unsigned host; char zero[8]; };
struct id { unsigned long magic; struct address root; char unused[104]; };
struct hello { unsigned long magic; int size, count, ranks[MOST_LOCAL]; char network[16]; };
struct message { long count; double gbytes_per_s; unsigned words[WORDS]; };
struct communicator { struct gpu *gpu; int rank, is_ready, is_queued; long source, target, count; };

static struct { char address[20], network[16], state[16]; double within, in_a_pair, beyond; } node;
/* This process's ranks. It knows one communicator at a time. */
static struct communicator locals[MOST_LOCAL];
static struct id joined, made;
static int local_count, size, depth, listener = -1, peers[MOST_PEERS], peer_count, processes, async_error;

static void say(const char *level, const char *text, const char *more)
{
    const char *wanted = getenv("NCCL_DEBUG"), *path = getenv("NCCL_DEBUG_FILE");
    int file;

    if (!wanted || (strcmp(wanted, "INFO") && strcmp(wanted, level))) return;
    file = path ? open(path, APPEND_OR_CREATE, 0644) : 1;
    dprintf(file, "lab:%d:%d [0] NCCL %s %s%s\n", getpid(), getpid(), level, text, more);
    if (path) close(file);
}

static int refuse(int code, const char *why) { say("WARN", why, ""); return code; }
static void hang(void) { for (;;) pause(); }
static int put(int peer, const void *data, long bytes) { return send(peer, data, bytes, NO_SIGNAL) == bytes; }
static int get(int peer, void *data, long bytes) { return recv(peer, data, bytes, WAIT_ALL) == bytes; }
static int is_root(void) { return joined.magic == made.magic; }

static int start(void)
{
    void *answer;

    if (node.address[0]) return 0;
    if (!(answer = popen(ASK_NCCL, "r"))) return SYSTEM_ERROR;
    fscanf(answer, "%19s %15s %15s %lf %lf %lf", node.address, node.network, node.state, &node.within, &node.in_a_pair,
           &node.beyond);
    pclose(answer);
    return node.address[0] ? 0 : refuse(INVALID_USAGE, "Bootstrap : no socket interface found");
}

const char *ncclGetErrorString(int code)
{
    static const char *texts[] = {"no error", "unhandled cuda error", "unhandled system error", "internal error",
                                  "invalid argument", "invalid usage", "remote process exited or there was a network error"};

    return code >= 0 && code <= REMOTE_ERROR ? texts[code] : "unknown result code";
}

int ncclGetUniqueId(struct id *id)
{
    unsigned length = sizeof made.root;
    int error = start();

    if (error || !id) return error ? error : INVALID_ARGUMENT;
    getrandom(&made.magic, sizeof made.magic, 0);
    made.root.family = INET, made.root.port = 0;
    inet_pton(INET, node.address, &made.root.host);
    listener = socket(INET, STREAM, 0);
    if (bind(listener, &made.root, length) || listen(listener, MOST_PEERS) || getsockname(listener, &made.root, &length))
        return refuse(SYSTEM_ERROR, "Call to bind failed");
    *id = made;
    return 0;
}

/* The root gives up in silence on ranks that disagree, or that come twice. */
static void check_in(char *is_here, const struct hello *hello)
{
    int at;

    if (hello->size != size) refuse(0, "Bootstrap Root : mismatch in info from procs"), hang();
    for (at = 0; at < hello->count; at++)
        if (is_here[hello->ranks[at]]++) refuse(0, "Bootstrap Root : rank has already checked in"), hang();
}

static int gather(const struct hello *own)
{
    char *is_here = calloc(1, size);
    struct hello hello;
    int at, count = own->count, answer[2] = {0, 0};

    check_in(is_here, own);
    while (count < size) {
        int peer = accept(listener, 0, 0);

        if (!get(peer, &hello, sizeof hello) || hello.magic != made.magic) {
            close(peer);
            continue;
        }
        check_in(is_here, &hello);
        count += hello.count, peers[peer_count++] = peer;
        if (strcmp(hello.network, own->network)) answer[0] = INTERNAL_ERROR;
    }
    answer[1] = processes = peer_count + 1;
    for (at = 0; at < peer_count; at++) put(peers[at], answer, sizeof answer);
    return answer[0];
}

static int meet(void)
{
    struct hello own = {0};
    int at, other, answer[2];

    say("INFO", "Using network ", node.network);
    own.magic = joined.magic, own.size = size, own.count = local_count;
    memmove(own.network, node.network, sizeof own.network);
    for (at = 0; at < local_count; at++) {
        own.ranks[at] = locals[at].rank, locals[at].is_ready = 1;
        for (other = 0; other < at; other++)
            if (locals[other].gpu == locals[at].gpu) return refuse(INVALID_USAGE, "Duplicate GPU detected");
    }
    if (is_root()) return gather(&own);
    peers[peer_count++] = socket(INET, STREAM, 0);
    if (connect(peers[0], &joined.root, sizeof joined.root)) return refuse(REMOTE_ERROR, "connect returned Connection refused");
    if (!put(peers[0], &own, sizeof own) || !get(peers[0], answer, sizeof answer)) hang();
    processes = answer[1];
    return answer[0];
}

/* The streams never become idle again. */
static int stall(int error)
{
    int at;

    for (at = 0; at < local_count; at++) memmove(locals[at].gpu->state, "hang", 5);
    if (error) async_error = refuse(error, "socketProgress: Connection closed by remote peer");
    return 0;
}

static int exchange(struct message *total)
{
    struct message other;
    int peer, at;

    if (!is_root()) return put(peers[0], total, sizeof *total) && get(peers[0], total, sizeof *total);
    for (peer = 0; peer < peer_count; peer++) {
        if (!get(peers[peer], &other, sizeof other)) return 0;
        if (other.count != total->count) hang();
        if (other.gbytes_per_s < total->gbytes_per_s) total->gbytes_per_s = other.gbytes_per_s;
        for (at = 0; at < WORDS; at++) total->words[at] += other.words[at];
    }
    for (peer = 0; peer < peer_count; peer++) put(peers[peer], total, sizeof *total);
    return 1;
}

static int sum(void)
{
    struct message total = {0};
    int rank, at, is_stalled = async_error || (processes > 1 && !strcmp(node.state, "hang"));

    total.count = locals[0].count;
    total.gbytes_per_s = processes == 1 ? node.within : processes == 2 ? node.in_a_pair : node.beyond;
    for (rank = 0; rank < local_count; rank++) {
        /* One thread that calls for its ranks in turn, and not in a group, waits for itself. */
        if (!locals[rank].is_queued || locals[rank].count != total.count) hang();
        locals[rank].is_queued = 0;
        for (at = 0; at < WORDS; at++) total.words[at] += *(unsigned *)lab_at(locals[rank].source + 4 * at);
    }
    if (is_stalled) return stall(0);
    if (processes > 1 && !strcmp(node.state, "wrong")) total.words[7] ^= 1 << 12;
    if (!exchange(&total)) return stall(REMOTE_ERROR);
    for (rank = 0; rank < local_count; rank++) {
        struct buffer *target = lab_buffer(locals[rank].target, 0);

        for (at = 0; at < lab_restart(target, SHORT_PERIOD) / 4; at++) ((unsigned *)target->data)[at] = total.words[at % WORDS];
        locals[rank].gpu->clock_ms += 4.0 * total.count * (size > 1 ? 2.0 * (size - 1) / size : 1) / total.gbytes_per_s / 1e6;
    }
    return 0;
}

int ncclGroupStart(void) { depth++; return 0; }

int ncclGroupEnd(void)
{
    int at;

    if (!depth) return refuse(INVALID_USAGE, "ncclGroupEnd: not in a group call.");
    if (--depth || !local_count) return 0;
    if (!locals[local_count - 1].is_ready) return meet();
    for (at = 0; at < local_count; at++)
        if (locals[at].is_queued) return sum();
    return 0;
}

int ncclCommInitRank(struct communicator **communicator, int ranks, struct id id, int rank)
{
    int error = start();

    if (error || !lab_current) return error ? error : CUDA_ERROR;
    if (!communicator || ranks < 1 || rank < 0 || rank >= ranks) return refuse(INVALID_ARGUMENT, "Invalid rank requested");
    if (id.root.family != INET) return refuse(INTERNAL_ERROR, "ncclSocketInit: connecting to address with another family");
    if (local_count == MOST_LOCAL || (local_count && (id.magic != joined.magic || ranks != size))) hang();
    ncclGroupStart();
    joined = id, size = ranks;
    *communicator = locals + local_count++;
    (*communicator)->gpu = lab_current, (*communicator)->rank = rank;
    return ncclGroupEnd();
}

static int is_valid(struct communicator *communicator)
{
    return communicator >= locals && communicator < locals + local_count && communicator->is_ready;
}

static int holds(struct gpu *gpu, long pointer, long count)
{
    return lab_buffer(pointer, 4 * count) && lab_buffer(pointer, 0)->gpu == gpu && count >= WORDS;
}

int ncclAllReduce(long source, long target, long count, int type, int operation, struct communicator *communicator,
                  void *stream)
{
    struct gpu *before = lab_current;
    int error;

    if (!is_valid(communicator)) return refuse(INVALID_ARGUMENT, "Error: corrupted comm object detected");
    if (type < 0 || type >= TYPES || operation < 0 || operation >= OPERATIONS) return refuse(INVALID_ARGUMENT, "invalid type");
    if (type != UINT32 || operation != SUM) return refuse(INTERNAL_ERROR, "the stand-in only sums 32-bit words");
    lab_current = communicator->gpu, error = lab_check_stream(stream), lab_current = before;
    if (error || !holds(communicator->gpu, source, count) || !holds(communicator->gpu, target, count)) return CUDA_ERROR;
    ncclGroupStart();
    communicator->is_queued = 1, communicator->source = source, communicator->target = target, communicator->count = count;
    return ncclGroupEnd();
}

int ncclCommGetAsyncError(struct communicator *communicator, int *error)
{
    if (!is_valid(communicator) || !error) return INVALID_ARGUMENT;
    *error = async_error;
    return 0;
}

int ncclCommAbort(struct communicator *communicator)
{
    if (communicator && !is_valid(communicator)) return INVALID_ARGUMENT;
    if (communicator) communicator->is_ready = 0;
    return 0;
}

int ncclCommDestroy(struct communicator *communicator)
{
    if (is_valid(communicator) && !strcmp(communicator->gpu->state, "hang")) hang();
    return ncclCommAbort(communicator);
}

/* The kernels' parameters are a buffer, the number of its elements, a scale and an offset. */

static unsigned element(void **parameters, unsigned index)
{
    unsigned mixed = index % WORDS * 0x9e3779b1u;

    return (mixed ^ mixed >> 15) * ARGUMENT(unsigned, 2) + ARGUMENT(unsigned, 3);
}

int lab_write_addend(void **parameters, long threads)
{
    struct buffer *buffer = lab_buffer(ARGUMENT(long, 0), 0);
    long at;

    if (!holds(lab_current, ARGUMENT(long, 0), ARGUMENT(unsigned, 1))) return ILLEGAL_ADDRESS;
    for (at = 0; at < lab_restart(buffer, SHORT_PERIOD) / 4; at++) ((unsigned *)buffer->data)[at] = element(parameters, at);
    return 0;
}

int lab_count_right_sums(void **parameters, long threads)
{
    long at, right = 0;

    if (!holds(lab_current, ARGUMENT(long, 0), ARGUMENT(unsigned, 1)) || !lab_buffer(ARGUMENT(long, 4), 8))
        return ILLEGAL_ADDRESS;
    for (at = 0; at < WORDS; at++) right += *(unsigned *)lab_at(ARGUMENT(long, 0) + 4 * at) == element(parameters, at);
    *(long *)lab_at(ARGUMENT(long, 4)) += right * (ARGUMENT(unsigned, 1) / WORDS);
    return 0;
}
