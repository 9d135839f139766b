/* A block's statistics, patch and sample. The NumPy twin of the first is `block_statistics`. */

#ifndef SCAN_H
#define SCAN_H

/* Of one run's finite values. The sums are of value * scale - centre. */
typedef struct {
    double low, high, total, squares;
    int zeros;
} Sums;

typedef struct {
    double scale;  /* A power of two that keeps squares in range. */
    double centre; /* It stays from run to run, until sums about it would cancel. */
    isize count;
    double origin, total; /* The sum of value * scale - origin. */
    double deviation;     /* The sum of the squared distances from the mean. */
} Moments;

typedef struct {
    Tally classes[CLASS_COUNT];
    isize zeros;
    Peak low, high;
    Moments moments;
} Statistics;

/* Every `step`-th value from position `next` on, if it is finite. */
typedef struct {
    isize next, step, count;
    double *values;
} Sample;

/* Chan, Golub and LeVeque's update. */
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
    real low = (real)INFINITY, high = -(real)INFINITY;
    double total = 0, squares = 0;
    signed_bits zeros = 0;
    SIMD(reduction(min : low) reduction(max : high) reduction(+ : total, squares, zeros))
    for (int i = 0; i < n; i++) {
        bool counts = !is_careful || TYPED(is_finite)(x[i]);
        real lower = counts ? x[i] : (real)INFINITY, higher = counts ? x[i] : -(real)INFINITY;
        double distance = is_centred ? x[i] * scale - centre : x[i];
        distance = counts ? distance : 0;
        low = MIN(low, lower);
        high = MAX(high, higher);
        total += distance;
        squares += distance * distance;
        zeros += x[i] == 0;
    }
    *sums = (Sums){low, high, total, squares, (int)zeros};
}

VECTORISED(TYPED(sum), (const real *x, int n, bool all_finite, const Moments *moments, Sums *sums),
           (x, n, all_finite, moments, sums)) {
    if (!all_finite) TYPED(sum_if)(true, true, x, n, moments, sums);
    else if (moments->centre || moments->scale != 1) TYPED(sum_if)(false, true, x, n, moments, sums);
    else TYPED(sum_if)(false, false, x, n, moments, sums);
}

/* Adds a run's sums, of `count` finite values. Takes them again if they would lose digits. */
static void TYPED(add_moments)(Moments *moments, const real *x, int n, int count, Sums sums) {
    if (sums.low == sums.high) {
        sums.total = sums.squares = 0;
        add_sums(moments, &sums, count, sums.low * moments->scale);
        return;
    }
    if (sums.total * sums.total > 0.99 * count * sums.squares) {
        moments->centre = sums.low * moments->scale;
        TYPED(sum)(x, n, count == n, moments, &sums);
    }
    add_sums(moments, &sums, count, moments->centre);
}

/* Gives whether every value is finite. Only a run whose sum is not takes the careful path. */
static bool TYPED(measure)(Statistics *statistics, const Run *run, const real *x) {
    int n = run->count, count = n;
    Sums sums;
    TYPED(sum)(x, n, true, &statistics->moments, &sums);
    if (!isfinite(sums.total)) {
        ALIGNED uint8_t classes[RUN];
        TYPED(classify)(x, n, classes);
        for (uint8_t class = NOT_A_NUMBER; class < CLASS_COUNT; class++)
            count -= add_to_tally(&statistics->classes[class], run, classes, class);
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
/* A double would round 64-bit integers. So their extremes are found as integers, and their
 * moments are those of their distances from the block's first value. */
typedef struct {
    uint64_t flip, first, low, high, zeros;
} Integers;

VECTORISED(measure_distances,
           (const uint64_t *restrict x, int n, Integers *integers, double *restrict distances),
           (x, n, integers, distances)) {
    const uint64_t flip = integers->flip, first = integers->first ^ flip;
    uint64_t low = UINT64_MAX, high = 0, zeros = 0;
    for (int i = 0; i < n; i++) {
        uint64_t score = x[i] ^ flip;
        low = MIN(low, score);
        high = MAX(high, score);
        zeros += x[i] == 0;
        distances[i] = integer_difference(score, first);
    }
    *integers = (Integers){flip, integers->first, low, high, zeros};
}

VECTORISED(flag_integer, (const uint64_t *restrict x, int n, uint64_t wanted, uint8_t *restrict flags),
           (x, n, wanted, flags)) {
    for (int i = 0; i < n; i++) flags[i] = x[i] == wanted;
}

static void find_integer(const Run *run, const uint64_t *x, uint64_t wanted, isize *place) {
    ALIGNED uint8_t flags[RUN];
    flag_integer(x, run->count, wanted, flags);
    find_first(run, flags, 1, place);
}

static void measure_integers(Statistics *statistics, const Run *run, const Reader *reader,
                             Scratch *scratch) {
    const uint64_t *x = fetch(reader, run, scratch);
    double *distances = (double *)scratch->converted;
    Integers integers = {.flip = sign_flip(reader->type)};
    memcpy(&integers.first, reader->data, sizeof integers.first);
    measure_distances(x, run->count, &integers, distances);
    statistics->zeros += (isize)integers.zeros;
    if (contends(&statistics->low, run, ~integers.low))
        find_integer(run, x, integers.low ^ integers.flip, &statistics->low.place);
    if (contends(&statistics->high, run, integers.high))
        find_integer(run, x, integers.high ^ integers.flip, &statistics->high.place);
    Sums sums;
    sum_f64(distances, run->count, true, &statistics->moments, &sums);
    add_moments_f64(&statistics->moments, distances, run->count, run->count, sums);
}
#endif

/* `statistics` may be NULL, the patch may have no grid, and the sample no values. */
static void TYPED(scan)(const Reader *reader, Run *run, Statistics *statistics, Patch *patch,
                        Sample *sample) {
    Scratch scratch;
    for (int length = run_length(patch->grid, RUN); advance(run, length);) {
        const bool is_wide_integer = reader->type >= INT64;
        const bool is_sampled = sample->values && sample->next < run->start + run->count;
        if (statistics && is_wide_integer) measure_integers(statistics, run, reader, &scratch);
        if (is_wide_integer && !patch->grid && !is_sampled) continue;

        const real *x = TYPED(read)(reader, run, &scratch);
        bool all_finite;
        if (statistics && !is_wide_integer) {
            all_finite = TYPED(measure)(statistics, run, x);
        } else {
            real size;
            TYPED(greatest_size)(x, run->count, &size);
            all_finite = TYPED(is_finite)(size);
        }
        if (patch->grid) TYPED(draw)(patch, run, x, all_finite);
        for (; is_sampled && sample->next < run->start + run->count; sample->next += sample->step) {
            real value = x[sample->next - run->start];
            if (TYPED(is_finite)(value)) sample->values[sample->count++] = value;
        }
    }
    finish_patch(patch);
}
