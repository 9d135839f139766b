/* Runs pooled into the layers of a patch. The NumPy twin is `Pooling.patch`.
 *
 * The block is seen as rows. Consecutive rows that fall on the same pixels are a band. A band is
 * merged column by column into a line, which vectorises, and only the line is folded across. */

#ifndef POOL_H
#define POOL_H

#define LEAST_VECTOR 16 /* A shorter loop costs more to start than it saves. */
#define LONGEST_LINE 65536
#define LANES 64

typedef enum { ADD, LEAST, GREATEST } Merge;
enum { FINITE, NOT_A_NUMBER, POSINF, NEGINF, CLASS_COUNT };

/* The layer of each class but FINITE counts its cells. */
enum { SHARE = FINITE, LOW = CLASS_COUNT, HIGH, LAYER_COUNT };
static const char *const LAYER_NAMES[] = {"share", "nan", "posinf", "neginf", "low", "high"};

typedef struct {
    isize size, factor;
    isize phase;  /* How many cells of the first pixel lie before the block. */
    isize stride; /* From one pixel to the next. */
} PooledAxis;

typedef struct {
    PooledAxis outer[MOST_AXES]; /* The axes that count rows, from the fastest. */
    int outer_count;
    PooledAxis across; /* The axis that is folded within a row. Its factor is 1 if none is. */
    isize channels;    /* The values at one position across, each with a pixel of its own. */
    isize row, pixels;
    bool has_line, has_extremes;
    double share; /* The weight of a value in a sum, so that sums cannot overflow. */
} Grid;

/* `axes` run from the fastest in memory. */
static void plan_grid(Grid *grid, const PooledAxis *axes, int count) {
    const PooledAxis single = {1, 1, 0, 0};
    grid->across = grid->outer[0] = single;
    grid->outer_count = 0;
    grid->channels = grid->pixels = 1;
    for (int i = 0; i < count; i++) {
        PooledAxis axis = axes[i];
        if (axis.size == 1) continue;
        axis.stride = grid->pixels;
        grid->pixels *= (axis.phase + axis.size - 1) / axis.factor + 1;
        bool is_in_row = !grid->outer_count && grid->across.factor == 1;
        if (is_in_row && axis.factor == 1) grid->channels *= axis.size;
        else if (is_in_row && grid->channels < LEAST_VECTOR) grid->across = axis;
        else grid->outer[grid->outer_count++] = axis;
    }
    grid->row = grid->across.size * grid->channels;
    grid->has_line =
        grid->across.factor > 1 && grid->outer[0].factor > 1 && grid->row <= LONGEST_LINE;
}

/* A run must not end between the channels of one position that is folded. */
static int run_length(const Grid *grid, int most) {
    return grid && grid->across.factor > 1 ? most - most % (int)grid->channels : most;
}

typedef struct {
    PyObject *memory; /* A bytearray: the pixels, and then the line. NULL until it is needed. */
    double *pixels, *line;
    Merge merge;
    isize corner, band_end; /* The first pixel of the current band, and the position after it. */
    isize rows_left;        /* After that band, on the fastest outer axis. */
} Layer;

typedef struct {
    const Grid *grid;
    Layer layers[LAYER_COUNT];
} Patch;

INLINE double blank_of(Merge merge) {
    return merge == ADD ? 0 : merge == LEAST ? INFINITY : -INFINITY;
}

INLINE double merged(Merge merge, double old, double value, double weight) {
    return merge == ADD ? old + value * weight : merge == LEAST ? MIN(old, value) : MAX(old, value);
}

INLINE void fill(double *to, isize n, double value) {
    for (isize i = 0; i < n; i++) to[i] = value;
}

static void open_layer(Layer *layer, const Grid *grid, Merge merge) {
    isize length = grid->pixels + (grid->has_line ? grid->row + 8 : 0);
    layer->pixels = allocate(&layer->memory, length * 8);
    if (!layer->pixels) return;
    fill(layer->pixels, length, blank_of(merge));
    layer->merge = merge;
    double *spare = layer->pixels + grid->pixels;
    if (grid->has_line) layer->line = spare + (64 - (uintptr_t)spare % 64) % 64 / 8;
}

static void enter_band(Layer *layer, const Grid *grid, isize row_start) {
    const PooledAxis *down = grid->outer;
    isize rows = down->factor;
    if (row_start == layer->band_end && layer->rows_left) {
        layer->corner += down->stride;
    } else {
        isize number = row_start / grid->row;
        layer->rows_left = down->size - number % down->size;
        rows -= (number % down->size + down->phase) % down->factor;
        layer->corner = 0;
        for (const PooledAxis *axis = down; axis < down + grid->outer_count; axis++) {
            layer->corner += (number % axis->size + axis->phase) / axis->factor * axis->stride;
            number /= axis->size;
        }
    }
    rows = MIN(rows, layer->rows_left);
    layer->rows_left -= rows;
    layer->band_end = row_start + rows * grid->row;
}

static void flush(Layer *layer, const Grid *grid);

#endif

INLINE void TYPED(merge_each)(Merge merge, double *restrict to, const real *restrict x, isize n,
                              double weight) {
    for (isize i = 0; i < n; i++) to[i] = merged(merge, to[i], x[i], weight);
}

/* Merges `n` values, whose channels alternate, into the channels of one pixel. */
INLINE void TYPED(fold_few)(Merge merge, double *pixel, isize channels, const real *x, isize n,
                            double weight) {
    for (isize channel = 0; channel < channels; channel++) {
        double result = pixel[channel];
        for (isize i = channel; i < n; i += channels) result = merged(merge, result, x[i], weight);
        pixel[channel] = result;
    }
}

/* Folds `n` values of one row, from `column` on, into that row's pixels. */
INLINE void TYPED(fold)(Merge merge, const Grid *grid, double *pixel, isize channels, isize column,
                        const real *x, isize n, double weight) {
    const isize span = grid->across.factor * channels, lane_count = LANES - LANES % channels;
    const isize start = column + grid->across.phase * channels;
    pixel += start / span * channels;
    for (isize count = span - start % span; n > 0; count = span, pixel += channels) {
        count = MIN(count, n);
        isize done = 0;
        if (count >= 2 * LANES) {
            ALIGNED double lanes[LANES];
            fill(lanes, LANES, blank_of(merge));
            for (; done < count; done += lane_count)
                TYPED(merge_each)(merge, lanes, x + done, MIN(lane_count, count - done), weight);
            fold_few_f64(merge, pixel, channels, lanes, lane_count, 1);
        } else {
            TYPED(fold_few)(merge, pixel, channels, x, count, weight);
        }
        x += count;
        n -= count;
    }
}

INLINE void TYPED(fold_row)(Merge merge, const Grid *grid, double *pixel, isize column,
                            const real *x, isize n, double weight) {
    if (grid->channels == 1) TYPED(fold)(merge, grid, pixel, 1, column, x, n, weight);
    else TYPED(fold)(merge, grid, pixel, grid->channels, column, x, n, weight);
}

INLINE void TYPED(pool_by)(Merge merge, Layer *layer, const Grid *grid, const Run *run,
                           const real *x, double weight) {
    isize column = run->start % grid->row;
    for (isize done = 0, count; done < run->count; done += count, column = 0) {
        if (run->start + done >= layer->band_end) {
            if (layer->line && layer->band_end) flush(layer, grid);
            enter_band(layer, grid, run->start + done - column);
        }
        count = MIN(run->count - done, grid->row - column);
        double *pixels = layer->pixels + layer->corner, *line = layer->line ? layer->line : pixels;
        if (layer->line || grid->across.factor == 1)
            TYPED(merge_each)(merge, line + column, x + done, count, weight);
        else
            TYPED(fold_row)(merge, grid, pixels, column, x + done, count, weight);
    }
}

VECTORISED(TYPED(pool), (Patch *patch, int which, const Run *run, const real *x),
           (patch, which, run, x)) {
    const Grid *grid = patch->grid;
    Layer *layer = &patch->layers[which];
    const Merge merge = which == LOW ? LEAST : which == HIGH ? GREATEST : ADD;
    if (!layer->pixels) open_layer(layer, grid, merge);
    if (!layer->pixels) return;
    if (merge == LEAST) TYPED(pool_by)(LEAST, layer, grid, run, x, 1);
    else if (merge == GREATEST) TYPED(pool_by)(GREATEST, layer, grid, run, x, 1);
    else TYPED(pool_by)(ADD, layer, grid, run, x, which == SHARE ? grid->share : 1);
}

VECTORISED(TYPED(classify), (const real *restrict x, int n, uint8_t *restrict classes),
           (x, n, classes)) {
    for (int i = 0; i < n; i++) {
        signed_bits class = x[i] != x[i] ? NOT_A_NUMBER : FINITE;
        class = x[i] == (real)INFINITY ? POSINF : class;
        classes[i] = (uint8_t)(x[i] == -(real)INFINITY ? NEGINF : class);
    }
}

VECTORISED(TYPED(fill_specials), (const real *restrict x, int n, real filler, real *restrict to),
           (x, n, filler, to)) {
    for (int i = 0; i < n; i++) to[i] = TYPED(is_finite)(x[i]) ? x[i] : filler;
}

VECTORISED(TYPED(ones_at), (const uint8_t *restrict codes, int n, uint8_t code, real *restrict to),
           (codes, n, code, to)) {
    for (int i = 0; i < n; i++) to[i] = codes[i] == code ? 1 : 0;
}

/* Pools a run into every layer of a patch. Unless `all_finite`, it may hold special values. */
static void TYPED(draw)(Patch *patch, const Run *run, const real *x, bool all_finite) {
    static const int value_layers[] = {SHARE, LOW, HIGH};
    static const real fillers[] = {0, (real)INFINITY, -(real)INFINITY};
    ALIGNED real copy[RUN];
    for (int i = 0; i < (patch->grid->has_extremes ? 3 : 1); i++) {
        if (!all_finite) TYPED(fill_specials)(x, run->count, fillers[i], copy);
        TYPED(pool)(patch, value_layers[i], run, all_finite ? x : copy);
    }
    if (all_finite) return;
    ALIGNED uint8_t classes[RUN];
    TYPED(classify)(x, run->count, classes);
    for (uint8_t class = NOT_A_NUMBER; class < CLASS_COUNT; class++) {
        if (!memchr(classes, class, (size_t)run->count)) continue;
        TYPED(ones_at)(classes, run->count, class, copy);
        TYPED(pool)(patch, class, run, copy);
    }
}

#if IS_DOUBLE
VECTORISED(flush, (Layer *layer, const Grid *grid), (layer, grid)) {
    double *pixels = layer->pixels + layer->corner, *line = layer->line;
    if (layer->merge == ADD) fold_row_f64(ADD, grid, pixels, 0, line, grid->row, 1);
    else if (layer->merge == LEAST) fold_row_f64(LEAST, grid, pixels, 0, line, grid->row, 1);
    else fold_row_f64(GREATEST, grid, pixels, 0, line, grid->row, 1);
    fill(line, grid->row, blank_of(layer->merge));
}

static void finish_patch(Patch *patch) {
    for (Layer *layer = patch->layers; layer < patch->layers + LAYER_COUNT; layer++)
        if (layer->line) flush(layer, patch->grid);
}
#endif
