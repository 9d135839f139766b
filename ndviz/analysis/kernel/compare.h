/* This file finds how two blocks differ. `Pair`, `count_differences` and `max_ulps` do the same in
 * NumPy. */

#ifndef COMPARE_H
#define COMPARE_H

enum { MISMATCHES, ACTUAL, EXPECTED, DIFFERENCE, PANEL_COUNT };

typedef struct {
    double rtol, atol;
    int equal_nan;
    /* These describe the float type whose steps (ULP) are counted. If all are 0, no steps are
     * counted. */
    double eps, smallest, max;
    /* This is 0 or 1 as long as that side is the other side rounded to this type. Otherwise it is
     * -1. */
    int rounded_side;
    Tally mismatches, unmatched;
    isize nans; /* This counts the pairs of two NaNs. */
    Norms norms;
    Peak gap, steps; /* The scores are the bits of doubles, or whole steps of `real`. */
    int wants_flags;
    /* This has a 1 at each mismatch, in memory order. It is NULL until there is one. */
    uint8_t *flags;
    PyObject *flag_memory;
    Patch panels[PANEL_COUNT];
} Comparison;

typedef struct {
    double gap; /* This is the largest error. It is not finite if some value is not. */
    uint64_t steps;
    bool has_mismatch;
    Norms norms;
} Gaps;

enum { MEASURED, MATCHED, UNMATCHED }; /* Only a pair of finite values is measured. */

static double min_normal(const Comparison *how) {
    return how->eps ? how->smallest / how->eps : 0;
}

static void keep_flags(Comparison *result, const Run *run, const uint8_t *flags) {
    if (!result->flags) {
        result->flags = allocate(&result->flag_memory, run->block_size);
        if (!result->flags) return;
        memset(result->flags, 0, (size_t)run->block_size);
    }
    memcpy(result->flags + run->start, flags, (size_t)run->count);
}

#endif

/* With `fabs` in between, the product is rounded before the sum, as NumPy rounds it. */
INLINE real TYPED(allowed)(real expected, real rtol, real atol) {
    return MATH(fabs)(rtol * expected) + atol;
}

/* Read as integers, floats of one sign count their own steps. Sizes up to `floor` count none. */
INLINE bits TYPED(steps_between)(real a, real b, real floor) {
    signed_bits ranks[2];
    for (int side = 0; side < 2; side++) {
        real value = side ? b : a;
        signed_bits size = (signed_bits)TYPED(bits_of)(MATH(fabs)(value));
        size = MAX(size - (signed_bits)TYPED(bits_of)(floor), 0);
        ranks[side] = (signed_bits)TYPED(bits_of)(value) < 0 ? -size : size;
    }
    return (bits)MAX(ranks[0], ranks[1]) - (bits)MIN(ranks[0], ranks[1]);
}

VECTORISED(TYPED(measure_gaps),
           (const Comparison *how, const real *a, const real *b, int n, Gaps *gaps),
           (how, a, b, n, gaps)) {
    const real rtol = (real)how->rtol, atol = (real)how->atol;
    signed_bits widest = 0;
    bits max_steps = 0, margins = 0, crossings = 0; /* Only the sign of the last two matters. */
    real error = 0, expected = 0, actual = 0, product = 0;
    SIMD(reduction(max : widest, max_steps) reduction(| : margins, crossings)
             reduction(+ : error, expected, actual, product))
    for (int i = 0; i < n; i++) {
        const bits first = TYPED(bits_of)(a[i]), second = TYPED(bits_of)(b[i]);
        const bits gap = TYPED(bits_of)(MATH(fabs)(a[i] - b[i]));
        const bits steps = MAX(first, second) - MIN(first, second);
        widest = MAX(widest, (signed_bits)gap);
        max_steps = MAX(max_steps, steps);
        margins |= TYPED(bits_of)(TYPED(allowed)(b[i], rtol, atol)) - gap;
        crossings |= first ^ second;
        error += (a[i] - b[i]) * (a[i] - b[i]);
        expected += b[i] * b[i];
        actual += a[i] * a[i];
        product += a[i] * b[i];
    }
    if ((signed_bits)crossings < 0) { /* Some pair lies on both sides of zero. */
        max_steps = 0;
        for (int i = 0; i < n; i++) {
            const bits steps = TYPED(steps_between)(a[i], b[i], 0);
            max_steps = MAX(max_steps, steps);
        }
    }
    *gaps = (Gaps){TYPED(from_bits)((bits)widest), max_steps, (signed_bits)margins < 0,
                   {error, expected, actual, product}};
}

/* Classifies the pairs, and copies them with zeros in place of those that cannot be measured. */
VECTORISED(TYPED(sort_pairs),
           (const real *restrict a, const real *restrict b, int n, int equal_nan,
            uint8_t *restrict sorts, real *restrict clean_a, real *restrict clean_b, isize *nans),
           (a, b, n, equal_nan, sorts, clean_a, clean_b, nans)) {
    int count = 0;
    for (int i = 0; i < n; i++) {
        real first = a[i], second = b[i];
        int is_measured = TYPED(is_finite)(first) & TYPED(is_finite)(second);
        int are_nans = (first != first) & (second != second);
        int is_same = (first == second) | (are_nans & equal_nan);
        count += are_nans;
        sorts[i] = (uint8_t)(is_measured ? MEASURED : is_same ? MATCHED : UNMATCHED);
        clean_a[i] = is_measured ? first : 0;
        clean_b[i] = is_measured ? second : 0;
    }
    *nans += count;
}

VECTORISED(TYPED(flag_mismatches),
           (const Comparison *how, const real *restrict a, const real *restrict b,
            const uint8_t *restrict sorts, int n, uint8_t *restrict flags),
           (how, a, b, sorts, n, flags)) {
    const real rtol = (real)how->rtol, atol = (real)how->atol;
    for (int i = 0; i < n; i++)
        flags[i] =
            (MATH(fabs)(a[i] - b[i]) > TYPED(allowed)(b[i], rtol, atol)) | (sorts[i] == UNMATCHED);
}

VECTORISED(TYPED(flag_gap),
           (const real *restrict a, const real *restrict b, const uint8_t *restrict sorts, int n,
            real gap, uint8_t *restrict flags),
           (a, b, sorts, n, gap, flags)) {
    for (int i = 0; i < n; i++)
        flags[i] = (MATH(fabs)(a[i] - b[i]) == gap) & (sorts[i] == MEASURED);
}

VECTORISED(TYPED(flag_steps),
           (const real *restrict a, const real *restrict b, int n, bits steps,
            uint8_t *restrict flags),
           (a, b, n, steps, flags)) {
    for (int i = 0; i < n; i++) flags[i] = TYPED(steps_between)(a[i], b[i], 0) == steps;
}

/* Counts steps for a type that becomes subnormal sooner than `real` does. Below `floor`, its steps
 * stop shrinking. The result is in steps of `real`. */
VECTORISED(TYPED(coarse_steps),
           (const real *restrict a, const real *restrict b, int n, real floor,
            double *restrict steps),
           (a, b, n, floor, steps)) {
    const double per_unit = 1 / ((double)floor * EPSILON);
    for (int i = 0; i < n; i++) {
        real first = MAX(a[i], -floor), second = MAX(b[i], -floor);
        first = MIN(first, floor);
        second = MIN(second, floor);
        steps[i] = (double)TYPED(steps_between)(a[i], b[i], floor) +
                   fabs((double)first - second) * per_unit;
    }
}

VECTORISED(TYPED(subtract),
           (const real *restrict a, const real *restrict b, const uint8_t *restrict sorts, int n,
            real *restrict to),
           (a, b, sorts, n, to)) {
    for (int i = 0; i < n; i++) {
        real difference = a[i] - b[i];
        to[i] = sorts[i] == MATCHED ? 0 : difference;
    }
}

VECTORISED(TYPED(check_rounding),
           (Comparison * result, const real *coarse, const real *fine, int n),
           (result, coarse, fine, n)) {
    const real eps = (real)result->eps, smallest = (real)result->smallest, max = (real)result->max;
    signed_bits others = 0;
    for (int i = 0; i < n; i++)
        others +=
            (TYPED(rounded)(fine[i], eps, smallest) != coarse[i]) | (MATH(fabs)(coarse[i]) > max);
    if (others) result->rounded_side = -1;
}

static void TYPED(find_max_steps)(Comparison *result, const Run *run, const real *a, const real *b,
                                   uint64_t own_steps) {
    ALIGNED uint8_t flags[RUN];
    if (min_normal(result) <= MIN_NORMAL) {
        if (!contends(&result->steps, run, own_steps)) return;
        TYPED(flag_steps)(a, b, run->count, (bits)own_steps, flags);
    } else {
        /* A cast moves no value by more than half a step, so it can only tie with that peak. */
        const bool is_at_most = result->steps.score == bits_of_f64(result->eps / EPSILON / 2);
        if (result->rounded_side >= 0 && is_at_most && !may_precede(run, result->steps.place))
            return;
        ALIGNED double steps[RUN];
        double most;
        TYPED(coarse_steps)(a, b, run->count, (real)min_normal(result), steps);
        max_size_f64(steps, run->count, &most);
        if (!contends(&result->steps, run, bits_of_f64(most))) return;
        flag_equal_f64(steps, run->count, most, flags);
    }
    find_first(run, flags, 1, &result->steps.place);
}

/* Returns false if a difference overflows, or a square leaves the range of a double. */
static bool TYPED(compare_run)(Comparison *result, const Run *run, const real *actual,
                               const real *expected) {
    static const uint8_t all_measured[RUN] = {MEASURED};
    const int n = run->count;
    const real *a = actual, *b = expected;
    const uint8_t *sorts = all_measured;
    ALIGNED real clean_a[RUN], clean_b[RUN];
    ALIGNED uint8_t sorted[RUN], flags[RUN];
    Gaps gaps;
    TYPED(measure_gaps)(result, a, b, n, &gaps);
    const bool all_finite = isfinite(gaps.gap);
    if (!all_finite) {
        TYPED(sort_pairs)(a, b, n, result->equal_nan, sorted, clean_a, clean_b, &result->nans);
        a = clean_a, b = clean_b, sorts = sorted;
        TYPED(measure_gaps)(result, a, b, n, &gaps);
        if (!isfinite(gaps.gap)) return false;
        if (add_to_tally(&result->unmatched, run, sorts, UNMATCHED)) gaps.has_mismatch = true;
    }
    const bool are_sound = TYPED(is_sound)(gaps.norms.actual) &&
                           TYPED(is_sound)(gaps.norms.expected) &&
                           (!gaps.gap || TYPED(is_sound)(gaps.norms.error));
    if (!are_sound && !TYPED(careful_norms)(a, b, n, gaps.gap, &gaps.norms)) return false;
    add_norms(&result->norms, gaps.norms);

    if (contends(&result->gap, run, bits_of_f64(gaps.gap))) {
        TYPED(flag_gap)(a, b, sorts, n, (real)gaps.gap, flags);
        find_first(run, flags, 1, &result->gap.place);
    }
    if (result->rounded_side == 0) TYPED(check_rounding)(result, a, b, n);
    if (result->rounded_side == 1) TYPED(check_rounding)(result, b, a, n);
    if (result->eps && gaps.gap) TYPED(find_max_steps)(result, run, a, b, gaps.steps);
    if (gaps.has_mismatch) {
        TYPED(flag_mismatches)(result, a, b, sorts, n, flags);
        add_to_tally(&result->mismatches, run, flags, 1);
        if (result->wants_flags) keep_flags(result, run, flags);
    }
    if (!result->panels[ACTUAL].grid) return true;

    real *spare = clean_a;
    if (gaps.has_mismatch || !run->start) { /* The first run makes the layer, in any case. */
        TYPED(ones_at)(gaps.has_mismatch ? flags : all_measured, n, 1, spare);
        TYPED(pool)(&result->panels[MISMATCHES], SHARE, run, spare);
    }
    TYPED(draw)(&result->panels[ACTUAL], run, actual, all_finite);
    TYPED(draw)(&result->panels[EXPECTED], run, expected, all_finite);
    TYPED(subtract)(actual, expected, sorts, n, spare);
    TYPED(draw)(&result->panels[DIFFERENCE], run, spare, all_finite);
    return true;
}

/* Returns false if `real` cannot hold these values, their differences or their sums. */
static bool TYPED(compare)(const Reader *actual, const Reader *expected, Run *run,
                           Comparison *result) {
    Scratch scratch[2];
    for (int length = run_length(result->panels[ACTUAL].grid, RUN); advance(run, length);) {
        const real *a = TYPED(read)(actual, run, &scratch[0]);
        const real *b = TYPED(read)(expected, run, &scratch[1]);
        if (TYPED(are_too_large)(actual, a, run->count)) return false;
        if (TYPED(are_too_large)(expected, b, run->count)) return false;
        if (!TYPED(compare_run)(result, run, a, b)) return false;
    }
    for (int panel = 0; panel < PANEL_COUNT; panel++)
        if (!TYPED(finish_patch)(&result->panels[panel])) return false;
    return true;
}
