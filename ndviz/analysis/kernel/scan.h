/* This file computes a block's statistics, patch and sample. `block_statistics` computes the same
 * statistics in NumPy. */

#ifndef SCAN_H
#define SCAN_H

/* These describe one run's finite values. The sums are of value * scale - centre. */
typedef struct {
    double low, high, total, squares;
    int zeros;
} Sums;

typedef struct {
    double scale; /* This power of two keeps the squares in range. */
    double centre; /* The centre stays from run to run, until sums about it would cancel. */
    isize count;
    double origin, total; /* `total` is the sum of value * scale - origin. */
    double deviation; /* This is the sum of the squared distances from the mean. */
} Moments;

typedef struct {
    Tally classes[CLASS_COUNT];
    isize zeros;
    Peak low, high;
    Moments moments;
} Statistics;

/* A sample takes every `step`-th value from position `next` on, if it is finite. */
typedef struct {
    isize next, step, count;
    double *values;
} Sample;

static bool would_cancel(const Sums *sums, int count) {
    return sums->total * sums->total > 0.99 * count * sums->squares;
}

/* Adds a run to the moments, by the update of Chan, Golub and LeVeque. */
static void add_sums(Moments *moments, const Sums *sums, int count, double centre) {
    if (!moments->count) moments->origin = centre;
    double before = (double)moments->count, shift = centre - moments->origin;
    double mean = sums->total / count, apart = before ? shift + mean - moments->total / before : 0;
    moments->deviation += sums->squares - sums->total * mean;
    moments->deviation += apart * apart * (before * count / (before + count));
    moments->total += sums->total + shift * count;
    moments->count += count;
}

#endif

INLINE void TYPED(sum_if)(bool is_careful, bool is_centred, const real *x, int n,
                          const Moments *moments, Sums *sums) {
    const double scale = moments->scale, centre = moments->centre;
    const TYPED(Key) top = TYPED(key_of)((real)INFINITY), bottom = TYPED(key_of)(-(real)INFINITY);
    TYPED(Key) low = top, high = bottom;
    double total = 0, squares = 0;
    signed_bits zeros = 0;
    SIMD(reduction(min : low) reduction(max : high) reduction(+ : total, squares, zeros))
    for (int i = 0; i < n; i++) {
        bool counts = !is_careful || TYPED(is_finite)(x[i]);
        TYPED(Key)
        key = TYPED(key_of)(x[i]), lower = counts ? key : top, higher = counts ? key : bottom;
        double distance = is_centred ? x[i] * scale - centre : x[i];
        distance = counts ? distance : 0;
        low = MIN(low, lower);
        high = MAX(high, higher);
        total += distance;
        squares += distance * distance;
        zeros += x[i] == 0;
    }
    *sums = (Sums){TYPED(from_key)(low), TYPED(from_key)(high), total, squares, (int)zeros};
}

VECTORISED(TYPED(sum), (const real *x, int n, bool all_finite, const Moments *moments, Sums *sums),
           (x, n, all_finite, moments, sums)) {
    if (!all_finite) TYPED(sum_if)(true, true, x, n, moments, sums);
    else if (moments->centre || moments->scale != 1)
        TYPED(sum_if)(false, true, x, n, moments, sums);
    else TYPED(sum_if)(false, false, x, n, moments, sums);
}

/* Adds the sums of a run with `count` finite values. It sums again if they would lose digits. */
static void TYPED(add_moments)(Moments *moments, const real *x, int n, int count, Sums sums) {
    if (sums.low == sums.high) {
        sums.total = sums.squares = 0;
        add_sums(moments, &sums, count, sums.low * moments->scale);
        return;
    }
    if (would_cancel(&sums, count)) {
        moments->centre = sums.low * moments->scale;
        TYPED(sum)(x, n, count == n, moments, &sums);
    }
    add_sums(moments, &sums, count, moments->centre);
}

/* Returns whether every value is finite. The values are classified only if their sum is not. */
static bool TYPED(measure)(Statistics *statistics, const Run *run, const real *x) {
    int n = run->count, count = n;
    Sums sums;
    TYPED(sum)(x, n, true, &statistics->moments, &sums);
    if (!isfinite(sums.total)) {
        ALIGNED uint8_t classes[RUN];
        TYPED(classify)(x, n, classes);
        for (uint8_t special = NOT_A_NUMBER; special < CLASS_COUNT; special++)
            count -= add_to_tally(&statistics->classes[special], run, classes, special);
        if (!count) return false;
        TYPED(sum)(x, n, false, &statistics->moments, &sums);
    }
    statistics->zeros += sums.zeros;
    if (contends(&statistics->low, run, score_of(-sums.low)))
        TYPED(find_value)(run, x, (real)sums.low, &statistics->low.place);
    if (contends(&statistics->high, run, score_of(sums.high)))
        TYPED(find_value)(run, x, (real)sums.high, &statistics->high.place);
    TYPED(add_moments)(&statistics->moments, x, n, count, sums);
    return count == n;
}

#if IS_DOUBLE
#include "narrow.h"
#include "wide.h"
#endif

/* `statistics` may be NULL, the patch may have no grid, and the sample no values.
 * Returns false if a pixel's sum overflows. */
static bool TYPED(scan)(const Reader *reader, Run *run, Statistics *statistics, Patch *patch,
                        Sample *sample) {
    Scratch scratch;
    for (int length = run_length(patch->grid, RUN); advance(run, length);) {
        const void *stored = fetch(reader, run, &scratch);
        const bool is_sampled = sample->values && sample->next < run->start + run->count;
        bool is_measured = statistics && measure_narrow(statistics, run, reader->type, stored);
        if (statistics && reader->type >= I64) {
            measure_wide(statistics, run, reader, stored, &scratch);
            is_measured = true;
        }
        if (is_measured && !patch->grid && !is_sampled) continue;

        const real *x = TYPED(as_real)(reader->type, stored, run->count, &scratch);
        bool all_finite = is_measured;
        if (statistics && !is_measured) {
            all_finite = TYPED(measure)(statistics, run, x);
        } else if (!statistics) {
            real size;
            TYPED(max_size)(x, run->count, &size);
            all_finite = TYPED(is_finite)(size);
        }
        if (patch->grid) TYPED(draw)(patch, run, x, all_finite);
        for (; is_sampled && sample->next < run->start + run->count; sample->next += sample->step) {
            real value = x[sample->next - run->start];
            if (TYPED(is_finite)(value)) sample->values[sample->count++] = value;
        }
    }
    return TYPED(finish_patch)(patch);
}
