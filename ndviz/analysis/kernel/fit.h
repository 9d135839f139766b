/* This file finds the factors or offsets that every pair of values allows. fits.py does the same in
 * NumPy. */

typedef struct {
    int is_factor;
    double rtol, atol;
    double low, high;
    isize count, evidence;
    /* These pairs are left to NumPy: an infinity, a lone NaN, or a multiple of zero. */
    isize unusual;
} Fit;

INLINE void narrow_fit_as(bool is_factor, Fit *fit, const double *a, const double *b, int n) {
    const double rtol = fit->rtol, atol = fit->atol;
    Key_f64 low = key_of_f64(fit->low), high = key_of_f64(fit->high);
    int64_t count = 0, evidence = 0, silent = 0;
    SIMD(reduction(max : low) reduction(min : high) reduction(+ : count, evidence, silent))
    for (int i = 0; i < n; i++) {
        double constant = is_factor ? a[i] / b[i] : a[i] - b[i];
        double slack = is_factor ? rtol * fabs(constant) + atol / fabs(b[i])
                                 : rtol * MAX(fabs(a[i]), fabs(b[i])) + atol;
        int64_t counts = is_finite_f64(constant) & is_finite_f64(b[i]);
        Key_f64 least = key_of_f64(counts ? constant - slack : -INFINITY);
        Key_f64 most = key_of_f64(counts ? constant + slack : INFINITY);
        low = MAX(low, least);
        high = MIN(high, most);
        count += counts;
        evidence += counts & (fabs(constant - is_factor) > slack);
        silent += ((a[i] != a[i]) & (b[i] != b[i])) | (is_factor & (a[i] == 0) & (b[i] == 0));
    }
    fit->low = from_key_f64(low);
    fit->high = from_key_f64(high);
    fit->count += (isize)count;
    fit->evidence += (isize)evidence;
    fit->unusual += (isize)(n - count - silent);
}

VECTORISED(narrow_fit, (Fit * fit, const double *a, const double *b, int n), (fit, a, b, n)) {
    if (fit->is_factor) narrow_fit_as(true, fit, a, b, n);
    else narrow_fit_as(false, fit, a, b, n);
}

/* Stops as soon as no constant is left. */
static void fit_blocks(const Reader *actual, const Reader *expected, Run *run, Fit *fit) {
    Scratch scratch[2];
    while (fit->low <= fit->high && !fit->unusual && advance(run, RUN_BYTES / 8)) {
        const double *a = read_f64(actual, run, &scratch[0]);
        narrow_fit(fit, a, read_f64(expected, run, &scratch[1]), run->count);
    }
}
