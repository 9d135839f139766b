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

VECTORISED(flag_integer,
           (const uint64_t *restrict x, int n, uint64_t wanted, uint8_t *restrict flags),
           (x, n, wanted, flags)) {
    for (int i = 0; i < n; i++) flags[i] = x[i] == wanted;
}

static void find_integer(const Run *run, const uint64_t *x, uint64_t wanted, isize *place) {
    ALIGNED uint8_t flags[RUN_BYTES / 8];
    flag_integer(x, run->count, wanted, flags);
    find_first(run, flags, 1, place);
}

static void measure_wide(Statistics *statistics, const Run *run, const Reader *reader,
                         const uint64_t *x, Scratch *scratch) {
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
