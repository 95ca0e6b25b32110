/* libcublasLt. Names and codes are those of cublasLt.h.
 *
 * It multiplies only operands whose rows are all alike, as the kernels here write them. Every element of the product
 * is then the same dot product, which it really computes. */
#include "lab.h"

#ifndef CUBLAS_VERSION
#define CUBLAS_VERSION 130100
#endif

enum { STATUS_NOT_INITIALIZED = 1, STATUS_INVALID_VALUE = 7, STATUS_EXECUTION_FAILED = 13, STATUS_NOT_SUPPORTED = 15 };
enum { R_32F = 0, R_16F = 2, R_16BF = 14, R_8F_E4M3 = 28, COMPUTE_32F = 68, COMPUTE_32F_FAST_TF32 = 77 };
enum { DESC_TRANSA = 3, DESC_TRANSB = 4, PREF_MAX_WORKSPACE_BYTES = 1, PREF_REDUCTION_SCHEME_MASK = 3 };
#define CHOSEN 0x6c6162

struct handle { struct gpu *gpu; };
struct operation { int compute, transposed[2]; };
struct layout { int type; long rows, columns; };
struct heuristic { long algorithm[8], workspace; int state; float waves; int reserved[4]; };

static int size_of(int type) { return type == R_32F ? 4 : type == R_16F || type == R_16BF ? 2 : type == R_8F_E4M3; }
static int fraction_of(int type) { return type == R_32F ? 23 : type == R_16F ? 10 : type == R_16BF ? 7 : 3; }
static int bias_of(int type) { return type == R_16F ? 15 : type == R_8F_E4M3 ? 7 : 127; }

size_t cublasLtGetVersion(void) { return CUBLAS_VERSION; }

int cublasLtCreate(struct handle **handle)
{
    if (!lab_current) return STATUS_NOT_INITIALIZED;
    *handle = calloc(1, sizeof **handle);
    (*handle)->gpu = lab_current;
    return 0;
}

int cublasLtMatmulDescCreate(struct operation **operation, int compute, int scale)
{
    if ((compute != COMPUTE_32F && compute != COMPUTE_32F_FAST_TF32) || scale != R_32F) return STATUS_INVALID_VALUE;
    *operation = calloc(1, sizeof **operation);
    (*operation)->compute = compute;
    return 0;
}

int cublasLtMatmulDescSetAttribute(struct operation *operation, int attribute, int *value, size_t size)
{
    if ((attribute != DESC_TRANSA && attribute != DESC_TRANSB) || !value || size != 4) return STATUS_INVALID_VALUE;
    operation->transposed[attribute - DESC_TRANSA] = *value;
    return 0;
}

int cublasLtMatrixLayoutCreate(struct layout **layout, int type, long rows, long columns, long leading)
{
    if (!size_of(type) || leading < rows) return STATUS_INVALID_VALUE;
    *layout = calloc(1, sizeof **layout);
    (*layout)->type = type, (*layout)->rows = rows, (*layout)->columns = columns;
    return 0;
}

int cublasLtMatmulPreferenceCreate(void **preference) { *preference = calloc(1, 1); return 0; }

int cublasLtMatmulPreferenceSetAttribute(void *preference, int attribute, void *value, size_t size)
{
    size_t expected = attribute == PREF_MAX_WORKSPACE_BYTES ? 8 : attribute == PREF_REDUCTION_SCHEME_MASK ? 4 : 0;

    return preference && value && expected && size == expected ? 0 : STATUS_INVALID_VALUE;
}

static int refusal(struct handle *handle, struct operation *operation, struct layout *a, struct layout *b,
                   struct layout *c, struct layout *d)
{
    int needed = a->type == R_8F_E4M3 ? 89 : a->type == R_16BF ? 80 : 0;

    if (!handle || handle->gpu != lab_current) return STATUS_NOT_INITIALIZED;
    if (operation->transposed[0] != 1 || operation->transposed[1]) return STATUS_NOT_SUPPORTED;
    if (a->rows != b->rows || d->rows != a->columns || d->columns != b->columns) return STATUS_INVALID_VALUE;
    if (a->type != b->type || c->type != d->type || lab_current->capability < needed) return STATUS_NOT_SUPPORTED;
    if (a->type == R_8F_E4M3 ? d->type == R_8F_E4M3 || CUBLAS_VERSION < 111100 : d->type != a->type && d->type != R_32F)
        return STATUS_NOT_SUPPORTED;
    return operation->compute == COMPUTE_32F_FAST_TF32 && a->type != R_32F ? STATUS_NOT_SUPPORTED : 0;
}

int cublasLtMatmulAlgoGetHeuristic(struct handle *handle, struct operation *operation, struct layout *a,
                                   struct layout *b, struct layout *c, struct layout *d, void *preference, int wanted,
                                   struct heuristic *results, int *count)
{
    int error = wanted < 1 || !preference ? STATUS_INVALID_VALUE : refusal(handle, operation, a, b, c, d);

    *count = !error;
    if (!error) results->algorithm[0] = CHOSEN, results->workspace = 1 << 20, results->state = 0;
    return error;
}

/* Neither of these two knows subnormal numbers, which the kernels here never write. */
static double decode(const char *bytes, int type)
{
    int width = 8 * size_of(type);
    unsigned bits = 0;
    union { unsigned bits; float value; } single;

    memmove(&bits, bytes, size_of(type));
    single.bits = ((bits & ~(1u << (width - 1))) << (23 - fraction_of(type))) + ((127 - bias_of(type)) << 23);
    return bits >> (width - 1) ? -single.value : single.value;
}

static unsigned encode(double value, int type)
{
    int dropped = 23 - fraction_of(type);
    union { unsigned bits; float value; } single;

    if (!value) return 0;
    single.value = value < 0 ? -value : value;
    single.bits += (1u << dropped >> 1) - ((127 - bias_of(type)) << 23);
    return single.bits >> dropped | (unsigned)(value < 0) << (8 * size_of(type) - 1);
}

static double tflops(struct operation *operation, int type)
{
    double rate = type == R_8F_E4M3 ? 1400 : type != R_32F ? 700 : operation->compute == COMPUTE_32F ? 50 : 350;

    return lab_is("sluggish") ? 0.85 * rate : rate;
}

static struct buffer *matrix(long pointer, struct layout *layout)
{
    struct buffer *buffer = lab_buffer(pointer, layout->rows * layout->columns * size_of(layout->type));

    return buffer && buffer->gpu == lab_current ? buffer : 0;
}

int cublasLtMatmul(struct handle *handle, struct operation *operation, float *alpha, long left, struct layout *a,
                   long right, struct layout *b, float *beta, long addend, struct layout *c, long result,
                   struct layout *d, long *algorithm, long workspace, size_t workspace_size, void *stream)
{
    int error = refusal(handle, operation, a, b, c, d), step = size_of(a->type);
    struct buffer *one = matrix(left, a), *other = matrix(right, b), *product = matrix(result, d);
    double sum = 0;
    unsigned bits;
    long at;

    if (error) return error;
    if (!alpha || !beta || (algorithm && *algorithm != CHOSEN) || workspace_size < 1 << 20) return STATUS_INVALID_VALUE;
    if (!one || !other || !product || !lab_buffer(workspace, workspace_size) || lab_check_stream(stream))
        return STATUS_EXECUTION_FAILED;
    if (*beta || one->period != SHORT_PERIOD || other->period != SHORT_PERIOD || a->rows * step % SHORT_PERIOD)
        return STATUS_NOT_SUPPORTED;
    for (at = 0; at < SHORT_PERIOD; at += step) sum += decode(one->data + at, a->type) * decode(other->data + at, b->type);
    sum *= *alpha * (a->rows * step / SHORT_PERIOD);
    bits = encode(lab_is("miscomputes") ? 2 * sum : sum, d->type);
    for (at = 0; at < lab_restart(product, SHORT_PERIOD); at += size_of(d->type))
        memmove(product->data + at, &bits, size_of(d->type));
    if (lab_is("wrong") || (lab_is("glitches") && ++lab_current->products % 7 == 3)) product->data[64] ^= 1;
    lab_load();
    lab_queue(2.0 * d->rows * d->columns * a->rows / tflops(operation, a->type) / 1e9);
    return 0;
}
