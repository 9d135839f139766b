/* This file reads a run of any type and layout as contiguous `real` values. */

#ifndef READ_H
#define READ_H

/* These are in the order of `_TYPES` in compiled.py. Up to F32, a float holds every value. */
typedef enum { B8, I8, U8, I16, U16, F16, BF16, F32, I32, U32, F64, I64, U64, TYPE_COUNT } Type;

static const isize TYPE_SIZES[TYPE_COUNT] = {1, 1, 1, 2, 2, 2, 2, 4, 4, 4, 8, 8, 8};

typedef struct {
    const char *data;
    Axes axes; /* Its offsets are bytes. */
    Type type;
} Reader;

/* This has room for a run as it is stored, and as it is converted. */
typedef struct {
    ALIGNED char stored[RUN_BYTES];
    ALIGNED char converted[RUN_BYTES];
} Scratch;

INLINE void gather(const Reader *reader, const Run *run, char *to, isize width) {
    const Axes *axes = &reader->axes;
    const int last = axes->count - 1;
    const isize row = axes->size[last], step = axes->step[last];
    isize column = run->start % row, rows_left = 0, row_offset = 0;
    for (isize done = 0; done < run->count; column = 0, rows_left--) {
        if (rows_left) {
            row_offset += axes->step[last - 1];
        } else {
            row_offset = offset_at(axes, run->start + done - column);
            rows_left = axes->size[last - 1] - (run->start + done) / row % axes->size[last - 1];
        }
        const char *from = reader->data + row_offset + column * step;
        isize count = MIN(run->count - done, row - column);
        if (step == width && count >= 16) {
            memcpy(to + done * width, from, (size_t)(count * width));
        } else {
            for (isize i = 0; i < count; i++)
                memcpy(to + (done + i) * width, from + i * step, (size_t)width);
        }
        done += count;
    }
}

/* Returns the run's stored values. They are copied unless they are contiguous and aligned. */
static const void *fetch(const Reader *reader, const Run *run, Scratch *scratch) {
    const Axes *axes = &reader->axes;
    const isize width = TYPE_SIZES[reader->type], row = axes->size[axes->count - 1];
    if (axes->step[axes->count - 1] == width && run->start % row + run->count <= row) {
        const char *first = reader->data + offset_at(axes, run->start);
        if (((uintptr_t)first & (uintptr_t)(width - 1)) == 0) return first;
    }
    switch (width) { /* A constant width makes each copy one instruction. */
    case 1: gather(reader, run, scratch->stored, 1); break;
    case 2: gather(reader, run, scratch->stored, 2); break;
    case 4: gather(reader, run, scratch->stored, 4); break;
    default: gather(reader, run, scratch->stored, 8);
    }
    return scratch->stored;
}

INLINE float from_float16(uint16_t half) {
    uint32_t size = (uint32_t)(half & 0x7fff) << 13, sign = (uint32_t)(half & 0x8000) << 16;
    uint32_t subnormal = bits_of_f32(from_bits_f32(size + (113u << 23)) - 0x1p-14f);
    uint32_t normal = size + (size >= 31u << 23 ? 224u << 23 : 112u << 23);
    return from_bits_f32(sign | (size < 1u << 23 ? subnormal : normal));
}

#ifdef HAS_X86_LOOPS
/* Compilers do not find this instruction by themselves. Returns how many it converted. */
FOR_AVX2 static int convert_float16(const uint16_t *halves, int n, float *to) {
    int i = 0;
    for (; i + 8 <= n; i += 8)
        _mm256_storeu_ps(to + i, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(halves + i))));
    return i;
}
#endif

/* Returns the bits to flip in a 64-bit integer, so that it sorts as an unsigned one. */
static uint64_t sign_flip(Type type) { return type == I64 ? SIGN_BIT : 0; }

/* Returns a - b, rounded once. Each half is put in the mantissa of 2**52, which any vector unit can
 * do. */
INLINE double integer_difference(uint64_t a, uint64_t b) {
    const uint64_t base = bits_of_f64(0x1p52), half = 0xffffffff;
    double upper = from_bits_f64(base | a >> 32) - from_bits_f64(base | b >> 32);
    double lower = from_bits_f64(base | (a & half)) - from_bits_f64(base | (b & half));
    return upper * 0x1p32 + lower;
}

#define CONVERT(Stored, expression)                 \
    for (int i = done; i < n; i++) {                \
        Stored value = ((const Stored *)stored)[i]; \
        to[i] = (real)(expression);                 \
    }                                               \
    break

#endif

VECTORISED(TYPED(convert), (Type type, const void *restrict stored, int n, real *restrict to),
           (type, stored, n, to)) {
    const uint64_t flip = sign_flip(type);
    int done = 0;
#ifdef HAS_X86_LOOPS
    if (type == F16 && REAL_TYPE == F32 && instruction_set >= AVX2)
        done = convert_float16(stored, n, (float *)to);
#endif
    switch (type) {
    case B8: CONVERT(uint8_t, MIN(value, 1));
    case I8: CONVERT(int8_t, value);
    case U8: CONVERT(uint8_t, value);
    case I16: CONVERT(int16_t, value);
    case U16: CONVERT(uint16_t, value);
    case F16: CONVERT(uint16_t, from_float16(value));
    case BF16: CONVERT(uint16_t, from_bits_f32((uint32_t)value << 16));
    case F32: CONVERT(float, value);
    case I32: CONVERT(int32_t, value);
    case U32: CONVERT(uint32_t, value);
    default: CONVERT(uint64_t, integer_difference(value ^ flip, flip));
    }
}

static const real *TYPED(as_real)(Type type, const void *stored, int n, Scratch *scratch) {
    if (type == REAL_TYPE) return stored;
    TYPED(convert)(type, stored, n, (real *)scratch->converted);
    return (const real *)scratch->converted;
}

static const real *TYPED(read)(const Reader *reader, const Run *run, Scratch *scratch) {
    return TYPED(as_real)(reader->type, fetch(reader, run, scratch), run->count, scratch);
}

INLINE int TYPED(is_finite)(real value) { return MATH(fabs)(value) < (real)INFINITY; }

/* A loop keeps its min and max as keys. Clang vectorises a min or a max only for integers. */
#ifdef __clang__
typedef signed_bits TYPED(Key);
INLINE bits TYPED(sorting_bits)(bits pattern) {
    return (signed_bits)pattern < 0 ? pattern ^ (~(bits)0 >> 1) : pattern;
}
INLINE TYPED(Key) TYPED(key_of)(real x) {
    return (signed_bits)TYPED(sorting_bits)(TYPED(bits_of)(x));
}
INLINE real TYPED(from_key)(TYPED(Key) key) {
    return TYPED(from_bits)(TYPED(sorting_bits)((bits)key));
}
#else
typedef real TYPED(Key);
INLINE TYPED(Key) TYPED(key_of)(real x) { return x; }
INLINE real TYPED(from_key)(TYPED(Key) key) { return key; }
#endif

VECTORISED(TYPED(flag_equal), (const real *restrict x, int n, real wanted, uint8_t *restrict flags),
           (x, n, wanted, flags)) {
    for (int i = 0; i < n; i++) flags[i] = x[i] == wanted;
}

static void TYPED(find_value)(const Run *run, const real *x, real wanted, isize *place) {
    ALIGNED uint8_t flags[RUN];
    TYPED(flag_equal)(x, run->count, wanted, flags);
    find_first(run, flags, 1, place);
}

VECTORISED(TYPED(max_size), (const real *x, int n, real *size), (x, n, size)) {
    signed_bits greatest = 0; /* Sizes sort as their bits do, with NaN above infinity. */
    for (int i = 0; i < n; i++) {
        signed_bits pattern = (signed_bits)TYPED(bits_of)(MATH(fabs)(x[i]));
        greatest = MAX(greatest, pattern);
    }
    *size = TYPED(from_bits)((bits)greatest);
}

/* Returns whether reading may have rounded these values, or subtracting two of them would. */
static bool TYPED(are_too_large)(const Reader *reader, const real *x, int n) {
    real size = 0;
    if (reader->type >= I64) TYPED(max_size)(x, n, &size);
    return size > 0x1p52;
}
