/* This file sums a run of 8-bit or 16-bit values without converting them first. The sums are not
 * centred. With so few digits, they are exact whenever the values are close enough to cancel. */

#define SUM_INTEGERS(Stored, least, greatest)                                           \
    {                                                                                   \
        Stored low = greatest, high = least;                                            \
        uint16_t zeros = 0;                                                             \
        int32_t total = 0;                                                              \
        uint32_t upper = 0, lower = 0; /* The squares' halves: 64-bit sums are slow. */ \
        for (int i = 0; i < n; i++) {                                                   \
            Stored value = ((const Stored *)stored)[i];                                 \
            value = MIN(value, greatest); /* Any byte may be true. */                   \
            low = MIN(low, value);                                                      \
            high = MAX(high, value);                                                    \
            zeros += value == 0;                                                        \
            total += value;                                                             \
            uint32_t square = (uint32_t)value * (uint32_t)value;                        \
            if (sizeof value > 1) upper += square >> 16;                                \
            lower += (uint16_t)square;                                                  \
        }                                                                               \
        *sums = (Sums){low, high, total, upper * 0x1p16 + lower, zeros};                \
    }                                                                                   \
    break

VECTORISED(sum_integers, (Type type, const void *stored, int n, Sums *sums),
           (type, stored, n, sums)) {
    switch (type) {
    case B8: SUM_INTEGERS(uint8_t, 0, 1);
    case I8: SUM_INTEGERS(int8_t, INT8_MIN, INT8_MAX);
    case U8: SUM_INTEGERS(uint8_t, 0, UINT8_MAX);
    case I16: SUM_INTEGERS(int16_t, INT16_MIN, INT16_MAX);
    default: SUM_INTEGERS(uint16_t, 0, UINT16_MAX);
    }
}

#ifdef HAS_X86_LOOPS
#include "halves.h"
#endif

/* Returns false, and adds nothing, unless the run is narrow, finite, and has no new extreme. */
static bool measure_narrow(Statistics *statistics, const Run *run, Type type, const void *stored) {
    const int n = run->count;
    Sums sums = {.total = NAN};
    if (type <= U16) sum_integers(type, stored, n, &sums);
#ifdef HAS_X86_LOOPS
    if ((type == F16 || type == BF16) && instruction_set >= AVX2 && !(n % HALVES_AT_ONCE))
        (instruction_set == AVX2 ? sum_halves_avx2 : sum_halves_avx512)(type, stored, n, &sums);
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
