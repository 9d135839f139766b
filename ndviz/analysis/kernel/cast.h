/* This file finds what a cast does to a block. `outcome_of` and `count_fates` do the same in
 * NumPy. */

#ifndef CAST_H
#define CAST_H

enum { EXACT, ROUNDED, UNDERFLOWED, OVERFLOWED, INVALID, FATE_COUNT };
enum { TO_FLOAT, TO_INTEGER, TO_BOOL };
#define MIN_EXPONENT (-1074)
#define EXPONENT_COUNT (1024 - MIN_EXPONENT)

typedef struct {
    int kind;
    double min, max;      /* For an integer type, `max` is the first whole number that it lacks. */
    double eps, smallest; /* The rest describe a float type. */
    int has_inf, has_nan, has_negatives, has_zero;
} Target;

typedef struct {
    Target target;
    Tally fates[FATE_COUNT];
    /* These are the largest error and the largest overflow. A score is the bits of a double. */
    Peak worst, furthest;
    Norms norms; /* These are the norms of the errors, and of the values that have an error. */
    Patch patch;
    isize next_sampled, sample_step;
    int64_t *magnitudes; /* This counts the sample by exponent and fate. It may be NULL. */
    double end_sizes[2]; /* These are the min and the max of the finite sizes other than zero. */
    isize end_entries[2]; /* These are their entries in `magnitudes`. */
} Cast;

static isize magnitude_entry(double value, uint8_t fate) {
    return (ilogb(value) - MIN_EXPONENT) * FATE_COUNT + fate;
}

#endif

/* Returns the nearest value of a float type with this epsilon and smallest value, but no max. */
INLINE real TYPED(rounded)(real value, real eps, real smallest) {
    real power = TYPED(from_bits)(TYPED(bits_of)(value) & TYPED(bits_of)((real)INFINITY));
    real step = MAX(power * eps, smallest);
    return MATH(rint)(value / step) * step;
}

INLINE void TYPED(judge_as)(int kind, Target target, const real *restrict x, int n,
                            uint8_t *restrict fates, real *restrict errors) {
    const real min = (real)target.min, max = (real)target.max, infinity = (real)INFINITY;
    const real eps = (real)target.eps, smallest = (real)target.smallest;
    const real least_stored = target.has_zero ? -infinity : min;
    const signed_bits lacks_inf = !target.has_inf, lacks_nan = !target.has_nan;
    const signed_bits lacks_negatives = !target.has_negatives, lacks_zero = !target.has_zero;
    for (int i = 0; i < n; i++) {
        const real value = x[i], size = MATH(fabs)(value);
        real stored;
        signed_bits fate = ROUNDED, is_invalid = !(size < infinity);
        if (kind == TO_FLOAT) {
            stored = TYPED(rounded)(value, eps, smallest);
            stored = MAX(stored, least_stored);
            fate = stored == 0 ? UNDERFLOWED : fate;
            is_invalid = (size == infinity ? lacks_inf : 0) | (value != value ? lacks_nan : 0) |
                         (value < 0 ? lacks_negatives : 0) | (value == 0 ? lacks_zero : 0);
        } else {
            stored = kind == TO_INTEGER ? MATH(trunc)(value) : value == 0 ? 0 : 1;
        }
        fate = stored == value ? EXACT : fate;
        if (kind == TO_FLOAT) fate = MATH(fabs)(stored) > max ? OVERFLOWED : fate;
        else fate = ((stored < min) | (stored >= max)) ? OVERFLOWED : fate;
        fate = size < infinity ? fate : EXACT;
        fate = is_invalid ? INVALID : fate;
        real error = MATH(fabs)(stored - value);
        errors[i] = ((fate == ROUNDED) | (fate == UNDERFLOWED)) ? error : 0;
        fates[i] = (uint8_t)fate;
    }
}

VECTORISED(TYPED(judge), (const Target *target, const real *x, int n, uint8_t *fates, real *errors),
           (target, x, n, fates, errors)) {
    if (target->kind == TO_INTEGER) {
        TYPED(judge_as)(TO_INTEGER, *target, x, n, fates, errors);
    } else if (target->kind == TO_BOOL) {
        TYPED(judge_as)(TO_BOOL, *target, x, n, fates, errors);
    } else if (target->eps > EPSILON) {
        TYPED(judge_as)(TO_FLOAT, *target, x, n, fates, errors);
    } else { /* No type with as many digits has less range. */
        memset(fates, EXACT, (size_t)n);
        memset(errors, 0, (size_t)n * sizeof(real));
    }
}

VECTORISED(TYPED(end_sizes), (const real *x, int n, real *ends), (x, n, ends)) {
    const signed_bits infinity = (signed_bits)TYPED(bits_of)((real)INFINITY);
    signed_bits least = infinity, greatest = 0;
    for (int i = 0; i < n; i++) {
        signed_bits size = (signed_bits)TYPED(bits_of)(MATH(fabs)(x[i]));
        signed_bits lower = size | (infinity & -(signed_bits)(size == 0));
        signed_bits higher = size & -(signed_bits)(size < infinity);
        least = MIN(least, lower);
        greatest = MAX(greatest, higher);
    }
    ends[0] = TYPED(from_bits)((bits)least);
    ends[1] = TYPED(from_bits)((bits)greatest);
}

static void TYPED(count_magnitudes)(Cast *cast, const Run *run, const real *x,
                                    const uint8_t *fates) {
    real ends[2];
    TYPED(end_sizes)(x, run->count, ends);
    for (int end = 0; end < 2; end++) {
        if (end ? ends[end] <= cast->end_sizes[end] : ends[end] >= cast->end_sizes[end]) continue;
        int i = 0;
        while (i < run->count - 1 && MATH(fabs)(x[i]) != ends[end]) i++;
        cast->end_sizes[end] = ends[end];
        cast->end_entries[end] = magnitude_entry(ends[end], fates[i]);
    }
    for (; cast->next_sampled < run->start + run->count; cast->next_sampled += cast->sample_step) {
        isize i = cast->next_sampled - run->start;
        real value = x[i];
        if (value != 0 && TYPED(is_finite)(value))
            cast->magnitudes[magnitude_entry(value, fates[i])]++;
    }
}

/* Finds how far out of range each overflowed value is. The others get 0. */
VECTORISED(TYPED(measure_overflows),
           (const Target *target, const real *restrict x, const uint8_t *restrict fates, int n,
            double *restrict excesses),
           (target, x, fates, n, excesses)) {
    const double min = target->min, max = target->max - (target->kind == TO_INTEGER);
    for (int i = 0; i < n; i++) {
        const double excess = MAX(x[i] - max, min - x[i]);
        excesses[i] = fates[i] == OVERFLOWED ? fabs(excess) : 0;
    }
}

static void TYPED(find_furthest)(Cast *cast, const Run *run, const real *x, const uint8_t *fates) {
    ALIGNED double excesses[RUN];
    ALIGNED uint8_t flags[RUN];
    double most;
    TYPED(measure_overflows)(&cast->target, x, fates, run->count, excesses);
    max_size_f64(excesses, run->count, &most);
    if (!contends(&cast->furthest, run, bits_of_f64(most))) return;
    for (int i = 0; i < run->count; i++) flags[i] = excesses[i] == most && fates[i] == OVERFLOWED;
    find_first(run, flags, 1, &cast->furthest.place);
}

VECTORISED(TYPED(keep_held),
           (const real *restrict x, const uint8_t *restrict fates, int n, real *restrict held),
           (x, fates, n, held)) {
    for (int i = 0; i < n; i++) {
        const real value = x[i];
        held[i] = ((fates[i] < OVERFLOWED) & TYPED(is_finite)(value)) ? value : 0;
    }
}

/* Returns false if `real` cannot hold these values, or a double cannot hold their squares. */
static bool TYPED(cast)(const Reader *reader, Run *run, Cast *cast) {
    Scratch scratch;
    ALIGNED uint8_t fates[RUN];
    ALIGNED real errors[RUN], held[RUN];
    for (int length = run_length(cast->patch.grid, RUN); advance(run, length);) {
        const real *x = TYPED(read)(reader, run, &scratch);
        if (TYPED(are_too_large)(reader, x, run->count)) return false;
        TYPED(judge)(&cast->target, x, run->count, fates, errors);
        for (uint8_t fate = 0; fate < FATE_COUNT; fate++)
            if (add_to_tally(&cast->fates[fate], run, fates, fate) && fate == OVERFLOWED)
                TYPED(find_furthest)(cast, run, x, fates);
        Norms sums;
        TYPED(keep_held)(x, fates, run->count, held);
        if (!TYPED(careful_norms)(errors, held, run->count, 0, &sums)) return false;
        add_norms(&cast->norms, (Norms){sums.actual, sums.expected, 0, 0});
        real error;
        TYPED(max_size)(errors, run->count, &error);
        if (error > 0 && contends(&cast->worst, run, bits_of_f64(error)))
            TYPED(find_value)(run, errors, error, &cast->worst.place);
        if (cast->magnitudes) TYPED(count_magnitudes)(cast, run, x, fates);
        if (cast->patch.grid) {
            real *codes = errors;
            TYPED(convert)(U8, fates, run->count, codes);
            TYPED(draw)(&cast->patch, run, codes, true);
        }
    }
    return TYPED(finish_patch)(&cast->patch);
}
