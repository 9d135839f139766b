/* The sums of a run of 8 or 16 bits a value, taken as it is stored. They are about zero, and
 * with so few digits they are exact whenever the values lie close enough to cancel. */

#define SUM_INTEGERS(Stored, least, greatest, Squares)                \
    {                                                                 \
        Stored low = greatest, high = least;                          \
        uint16_t zeros = 0;                                           \
        int32_t total = 0;                                            \
        Squares squares = 0;                                          \
        for (int i = 0; i < n; i++) {                                 \
            Stored value = ((const Stored *)stored)[i];               \
            value = MIN(value, greatest); /* Any byte may be true. */ \
            low = MIN(low, value);                                    \
            high = MAX(high, value);                                  \
            zeros += value == 0;                                      \
            total += value;                                           \
            squares += (uint32_t)value * (uint32_t)value;             \
        }                                                             \
        *sums = (Sums){low, high, total, (double)squares, zeros};     \
    }                                                                 \
    break

VECTORISED(sum_integers, (Type type, const void *stored, int n, Sums *sums),
           (type, stored, n, sums)) {
    switch (type) {
    case B8: SUM_INTEGERS(uint8_t, 0, 1, uint32_t);
    case I8: SUM_INTEGERS(int8_t, INT8_MIN, INT8_MAX, uint32_t);
    case U8: SUM_INTEGERS(uint8_t, 0, UINT8_MAX, uint32_t);
    case I16: SUM_INTEGERS(int16_t, INT16_MIN, INT16_MAX, uint64_t);
    default: SUM_INTEGERS(uint16_t, 0, UINT16_MAX, uint64_t);
    }
}

#ifdef HAS_X86_LOOPS
#define HALVES_AT_ONCE 32

/* No compiler fuses the conversion into the sums, and apart they take longer than floats do. */
FOR_AVX512 INLINE void sum_halves_as(Type type, const uint16_t *x, int n, Sums *sums) {
    const __m512i none = _mm512_setzero_si512(), size_bits = _mm512_set1_epi16(0x7fff);
    __m512 low = _mm512_set1_ps(INFINITY), high = _mm512_set1_ps(-INFINITY);
    __m512d totals[2] = {0}, squares[2] = {0};
    int zeros = 0;
    for (int i = 0; i < n; i += HALVES_AT_ONCE) {
        __builtin_prefetch((const void *)((uintptr_t)(x + i) + RUN_BYTES / 2));
        __m512i halves = _mm512_loadu_si512(x + i);
        zeros += __builtin_popcount(_mm512_testn_epi16_mask(halves, size_bits));
        for (int part = 0; part < 2; part++) {
            __m512 floats = _mm512_castsi512_ps(part ? _mm512_unpackhi_epi16(none, halves)
                                                     : _mm512_unpacklo_epi16(none, halves));
            if (type == F16)
                floats = _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)(x + i) + part));
            low = _mm512_min_ps(low, floats);
            high = _mm512_max_ps(high, floats);
            __m512d first = _mm512_cvtps_pd(_mm512_castps512_ps256(floats));
            __m512d second = _mm512_cvtps_pd(_mm512_extractf32x8_ps(floats, 1));
            totals[part] += first + second;
            squares[part] =
                _mm512_fmadd_pd(first, first, _mm512_fmadd_pd(second, second, squares[part]));
        }
    }
    *sums = (Sums){_mm512_reduce_min_ps(low), _mm512_reduce_max_ps(high),
                   _mm512_reduce_add_pd(totals[0] + totals[1]),
                   _mm512_reduce_add_pd(squares[0] + squares[1]), zeros};
}

FOR_AVX512 static void sum_halves(Type type, const uint16_t *x, int n, Sums *sums) {
    if (type == F16) sum_halves_as(F16, x, n, sums);
    else sum_halves_as(BF16, x, n, sums);
}
#endif

/* Gives false, and adds nothing, unless the run is narrow, finite, and holds no new extreme. */
static bool measure_narrow(Statistics *statistics, const Run *run, Type type, const void *stored) {
    const int n = run->count;
    Sums sums = {.total = NAN};
    if (type <= U16) sum_integers(type, stored, n, &sums);
#ifdef HAS_X86_LOOPS
    if ((type == F16 || type == BF16) && instruction_set == AVX512 && !(n % HALVES_AT_ONCE))
        sum_halves(type, stored, n, &sums);
#endif
    if (!isfinite(sums.total) || contends(&statistics->low, run, score_of(-sums.low)) ||
        contends(&statistics->high, run, score_of(sums.high)))
        return false;
    const double centre = would_cancel(&sums, n) ? sums.low : 0, total = sums.total - n * centre;
    sums.squares -= centre * (sums.total + total);
    sums.total = total;
    statistics->zeros += sums.zeros;
    add_sums(&statistics->moments, &sums, n, centre);
    return true;
}
