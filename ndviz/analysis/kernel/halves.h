/* This file sums a run of float16 or bfloat16 on x86. No compiler fuses the conversion into the
 * sums, and as two loops they take longer than floats do. */

#define HALVES_AT_ONCE 32

FOR_AVX512 INLINE void sum_halves_in_avx512(Type type, const uint16_t *x, int n, Sums *sums) {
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

/* The extremes are found among the stored bits, which a vector holds twice as many of. */
FOR_AVX2 INLINE void sum_halves_in_avx2(Type type, const uint16_t *x, int n, Sums *sums) {
    const __m256i none = _mm256_setzero_si256();
    __m256i zeros = none, least = _mm256_set1_epi16(-1), greatest = none, greatest_signed = least;
    __m256d totals[4] = {0}, squares[4] = {0};
    for (int i = 0; i < n; i += 16) {
        __builtin_prefetch((const void *)((uintptr_t)(x + i) + RUN_BYTES / 2));
        __m256i halves = _mm256_loadu_si256((const __m256i *)(x + i));
        zeros = _mm256_sub_epi16(zeros, _mm256_cmpeq_epi16(_mm256_add_epi16(halves, halves), none));
        least = _mm256_min_epu16(least, halves);
        greatest = _mm256_max_epu16(greatest, halves);
        greatest_signed = _mm256_max_epi16(greatest_signed, halves);
        for (int part = 0; part < 4; part++) {
            __m128i four = _mm_loadl_epi64((const __m128i *)(x + i + 4 * part));
            __m256d values = _mm256_cvtps_pd(
                type == F16 ? _mm_cvtph_ps(four)
                            : _mm_castsi128_ps(_mm_unpacklo_epi16(_mm_setzero_si128(), four)));
            totals[part] += values;
            squares[part] = _mm256_fmadd_pd(values, values, squares[part]);
        }
    }
    const __m256i vectors[] = {least, greatest, greatest_signed, zeros};
    uint16_t lanes[4][16], low = UINT16_MAX, high = 0, count = 0;
    int16_t high_signed = -1;
    memcpy(lanes, vectors, sizeof lanes);
    for (int i = 0; i < 16; i++) {
        low = MIN(low, lanes[0][i]);
        high = MAX(high, lanes[1][i]);
        high_signed = MAX(high_signed, (int16_t)lanes[2][i]);
        count += lanes[3][i];
    }
    /* Bits rise with a number's size, and a negative number's lie above all others. */
    const uint16_t ends[] = {high >> 15 ? high : low,
                             high_signed < 0 ? low : (uint16_t)high_signed};
    float values[2];
    for (int i = 0; i < 2; i++)
        values[i] = type == F16 ? _cvtsh_ss(ends[i]) : from_bits_f32((uint32_t)ends[i] << 16);
    const __m256d total = totals[0] + totals[1] + totals[2] + totals[3];
    const __m256d square = squares[0] + squares[1] + squares[2] + squares[3];
    *sums = (Sums){values[0], values[1], total[0] + total[1] + total[2] + total[3],
                   square[0] + square[1] + square[2] + square[3], count};
}

FOR_AVX2 static void sum_halves_avx2(Type type, const uint16_t *x, int n, Sums *sums) {
    if (type == F16) sum_halves_in_avx2(F16, x, n, sums);
    else sum_halves_in_avx2(BF16, x, n, sums);
}

FOR_AVX512 static void sum_halves_avx512(Type type, const uint16_t *x, int n, Sums *sums) {
    if (type == F16) sum_halves_in_avx512(F16, x, n, sums);
    else sum_halves_in_avx512(BF16, x, n, sums);
}
