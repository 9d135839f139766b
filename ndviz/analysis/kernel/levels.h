/* This file turns doubles into colour indices along a linear scale. `Scale.levels` does the same in
 * NumPy. */

typedef struct {
    double low, high, top, offset;
} Scale;

/* A NaN lies at the low end. The values need not be aligned. */
VECTORISED(place_on_scale, (const char *restrict x, isize n, Scale scale, uint8_t *restrict to),
           (x, n, scale, to)) {
    for (isize i = 0; i < n; i++) {
        double value;
        memcpy(&value, x + 8 * i, 8);
        value = MIN(MAX(value, scale.low), scale.high);
        const double position = (value - scale.low) / (scale.high - scale.low);
        /* MIN keeps the product and the sum from being fused, which would round otherwise. */
        to[i] = (uint8_t)(int)(MIN(position * scale.top, scale.top) + scale.offset);
    }
}
