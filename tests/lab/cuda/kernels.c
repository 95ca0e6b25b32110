/* libcuda's modules and launches. It cannot compile, and knows the collection's kernels by heart. */
#include "lab.h"

typedef unsigned long word;
/* A kernel gets the values of its parameters, and the number of its threads. */
struct kernel { const char *name; int (*run)(void **parameters, long threads); };

#define ARGUMENT(type, index) (*(type *)parameters[index])

static int scramble(void **parameters, long threads)
{
    unsigned *source, *target, at;

    if (!lab_buffer(ARGUMENT(long, 0), 4 * threads) || !lab_buffer(ARGUMENT(long, 1), 4 * threads)) return ILLEGAL_ADDRESS;
    if (lab_buffer(ARGUMENT(long, 0), 0)->size > WINDOW || lab_buffer(ARGUMENT(long, 1), 0)->size > WINDOW)
        return ILLEGAL_ADDRESS;
    source = (unsigned *)lab_at(ARGUMENT(long, 0)), target = (unsigned *)lab_at(ARGUMENT(long, 1));
    for (at = 0; at < threads; at++) target[at] = (source[at] * 0x9e3779b1u + at) ^ (at * 3 + 7);
    if (lab_is("wrong")) target[threads - 1] ^= 1;
    return 0;
}

static word noise(word start, long index)
{
    word value = (start + index) * 6364136223846793005ul + 1442695040888963407ul;

    value ^= value >> 29;
    value *= 2862933555777941757ul;
    return value ^ value >> 32;
}

/* Without peer access, a kernel reaches only its own GPU's memory. */
static struct buffer *own(long pointer, long size)
{
    struct buffer *buffer = lab_buffer(pointer, size);

    return buffer && buffer->gpu == lab_current && pointer % 16 == 0 ? buffer : 0;
}

/* The stress test's kernels begin with a buffer and its size, and pass over it that many times. */
static struct buffer *whole(void **parameters, int passes)
{
    struct buffer *buffer = own(ARGUMENT(long, 0), ARGUMENT(long, 1));

    lab_load();
    lab_queue(passes * ARGUMENT(long, 1) / 2000e6);
    return buffer && buffer->size == ARGUMENT(long, 1) ? buffer : 0;
}

static void count(word *tally, word difference)
{
    if (difference) tally[0]++, tally[1] |= difference;
}

/* Numbers between 1/4 and 4, of either sign. The last parameter is two to the power of the bias, less 127. */
static int write_numbers(void **parameters, long threads)
{
    struct buffer *buffer = whole(parameters, 1);
    unsigned width = ARGUMENT(unsigned, 3), fraction = 23 - ARGUMENT(unsigned, 4), bias = ARGUMENT(unsigned, 5) >> 23;
    long at;

    if (!buffer) return ILLEGAL_ADDRESS;
    for (at = 0; at < lab_restart(buffer, SHORT_PERIOD); at += width / 8) {
        word random = noise(ARGUMENT(word, 2), at);
        word bits = random >> 63 << (width - 1) | ((word)(bias - 2) << fraction) + random % (4ul << fraction);

        memmove(buffer->data + at, &bits, width / 8);
    }
    return 0;
}

static void make_pattern(word *words, void **parameters)
{
    long at;

    for (at = 0; at < SHORT_PERIOD / 8; at++)
        words[at] = (noise(ARGUMENT(word, 2), at) & ARGUMENT(word, 3)) ^ ARGUMENT(word, 4);
}

static int write_pattern(void **parameters, long threads)
{
    struct buffer *buffer = whole(parameters, 1);

    if (!buffer || lab_restart(buffer, SHORT_PERIOD) != SHORT_PERIOD) return ILLEGAL_ADDRESS;
    make_pattern((word *)buffer->data, parameters);
    /* One bit is stuck, in an allocation that only a test of all memory gets to. */
    if (lab_is("bad-memory") && ARGUMENT(long, 0) >> 40 == 12) buffer->data[100] |= 16;
    return 0;
}

static int check_pattern(void **parameters, long threads)
{
    struct buffer *buffer = whole(parameters, 1);
    word expected[SHORT_PERIOD / 8], *tally;
    long at;

    if (!buffer || !own(ARGUMENT(long, 5), 16)) return ILLEGAL_ADDRESS;
    tally = (word *)lab_at(ARGUMENT(long, 5));
    make_pattern(expected, parameters);
    for (at = 0; at < buffer->period / 8; at++)
        count(tally, ((word *)buffer->data)[at] ^ expected[at % (SHORT_PERIOD / 8)]);
    return 0;
}

static int compare_and_spoil(void **parameters, long threads)
{
    struct buffer *buffer = whole(parameters, 3);
    long at;

    if (!buffer || !own(ARGUMENT(long, 2), buffer->size) || !own(ARGUMENT(long, 3), 16)) return ILLEGAL_ADDRESS;
    for (at = 0; at < buffer->period; at += 8) {
        word *found = (word *)(buffer->data + at), expected = *(word *)lab_at(ARGUMENT(long, 2) + at);

        count((word *)lab_at(ARGUMENT(long, 3)), *found ^ expected);
        *found = ~expected;
    }
    return 0;
}

static int add_checksum(void **parameters, long threads)
{
    struct buffer *buffer = whole(parameters, 1);
    long at;

    if (!buffer || !own(ARGUMENT(long, 2), 8)) return ILLEGAL_ADDRESS;
    for (at = 0; at < buffer->period / 8; at++)
        *(word *)lab_at(ARGUMENT(long, 2)) += noise(((word *)buffer->data)[at], at);
    return 0;
}

static const struct kernel kernels[] = {
    {"scramble", scramble},
    {"write_numbers", write_numbers},
    {"write_pattern", write_pattern},
    {"check_pattern", check_pattern},
    {"compare_and_spoil", compare_and_spoil},
    {"add_checksum", add_checksum},
    {"write_addend", lab_write_addend},
    {"count_right_sums", lab_count_right_sums},
};

struct module { struct gpu *gpu; char *ptx; };
struct function { struct gpu *gpu; const struct kernel *kernel; };
extern char *strdup(const char *);

int cuModuleLoadData(struct module **module, const char *ptx)
{
    if (!lab_current) return INVALID_CONTEXT;
    if (!strstr(ptx, ".version") || !strstr(ptx, ".target") || !strstr(ptx, ".entry")) return INVALID_PTX;
    *module = calloc(1, sizeof **module);
    (*module)->gpu = lab_current, (*module)->ptx = strdup(ptx);
    return 0;
}

int cuModuleGetFunction(struct function **function, struct module *module, const char *name)
{
    char entry[100];
    unsigned at;

    if (!module) return INVALID_HANDLE;
    snprintf(entry, sizeof entry, ".entry %s(", name);
    for (at = 0; at < sizeof kernels / sizeof *kernels; at++)
        if (!strcmp(name, kernels[at].name) && strstr(module->ptx, entry)) {
            *function = calloc(1, sizeof **function);
            (*function)->gpu = module->gpu, (*function)->kernel = kernels + at;
            return 0;
        }
    return NOT_FOUND;
}

int cuLaunchKernel(struct function *function, unsigned blocks, unsigned grid_y, unsigned grid_z, unsigned threads,
                   unsigned block_y, unsigned block_z, unsigned shared, void *stream, void **parameters, void **extra)
{
    if (lab_check_stream(stream)) return lab_check_stream(stream);
    if (!function || function->gpu != lab_current) return INVALID_HANDLE;
    if (!blocks || !grid_y || !grid_z || !threads || !block_y || !block_z) return INVALID_VALUE;
    if (threads * block_y * block_z > 1024 || !parameters) return INVALID_VALUE;
    return function->kernel->run(parameters, (long)blocks * threads);
}
