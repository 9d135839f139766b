/* This file computes the sums behind a relative error and a cosine. norms.py does the same in
 * NumPy. */

#ifndef NORMS_H
#define NORMS_H

typedef struct {
    /* These are three sums of squares, and one sum of products. */
    double error, expected, actual, product;
} Norms;

/* Returns whether a double holds the square of this size, and the sum of many such squares. */
static bool can_square(double size) { return size == 0 || (size > 1e-140 && size < 1e140); }

static void add_norms(Norms *total, Norms more) {
    *total = (Norms){total->error + more.error, total->expected + more.expected,
                     total->actual + more.actual, total->product + more.product};
}

#endif

/* Returns whether a sum of squares in `real` has lost nothing to overflow or underflow. */
static bool TYPED(is_sound)(double sum) {
    return IS_DOUBLE ? sum > 1e-280 && sum < 1e280 : sum > 1e-25 && sum < 1e37;
}

VECTORISED(TYPED(sum_in_doubles), (const real *a, const real *b, int n, Norms *norms),
           (a, b, n, norms)) {
    double error = 0, expected = 0, actual = 0, product = 0;
    SIMD(reduction(+ : error, expected, actual, product))
    for (int i = 0; i < n; i++) {
        const double first = a[i], second = b[i];
        error += (first - second) * (first - second);
        expected += second * second;
        actual += first * first;
        product += first * second;
    }
    *norms = (Norms){error, expected, actual, product};
}

/* Computes the norms of finite values. Returns false if even doubles cannot hold their squares. */
static bool TYPED(careful_norms)(const real *a, const real *b, int n, double gap, Norms *norms) {
    real sizes[2];
    TYPED(max_size)(a, n, &sizes[0]);
    TYPED(max_size)(b, n, &sizes[1]);
    *norms = (Norms){0, 0, 0, 0};
    if (sizes[0] || sizes[1]) TYPED(sum_in_doubles)(a, b, n, norms);
    return can_square(sizes[0]) && can_square(sizes[1]) && can_square(gap);
}
