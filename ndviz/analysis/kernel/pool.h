/* This file downsamples runs into the layers of a patch. `Pooling.patch` does the same in NumPy.
 *
 * The block is seen as rows. Consecutive rows that fall on the same pixels are a band. A band is
 * first merged column by column into one line, which vectorises well. Only that line is then
 * reduced along its length. */

#ifndef POOL_H
#define POOL_H

#define MIN_VECTOR 16 /* A shorter loop costs more to start than it saves. */
#define MAX_LINE 65536
#define LANES 64
#define SIDE_BY_SIDE 4
/* A sum of this many rows loses nothing in a float that a colour could show. */
#define MAX_IN_LINE 64

typedef enum { ADD, TAKE_MIN, TAKE_MAX } Merge;
enum { FINITE, NOT_A_NUMBER, POSINF, NEGINF, CLASS_COUNT };

/* The layer of each class but FINITE counts its elements. */
enum { SHARE = FINITE, LOW = CLASS_COUNT, HIGH, LAYER_COUNT };
static const char *const LAYER_NAMES[] = {"share", "nan", "posinf", "neginf", "low", "high"};

typedef struct {
    isize size, factor;
    isize phase; /* This many elements of the first pixel lie before the block. */
    isize stride; /* This is the step from one pixel to the next. */
} PooledAxis;

typedef struct {
    PooledAxis outer[MAX_AXES]; /* These axes count the rows, the fastest first. */
    int outer_count;
    PooledAxis across; /* This axis is reduced within a row. If none is, its factor is 1. */
    isize channels; /* Each position across has this many values, each with its own pixel. */
    isize row, pixels;
    bool has_line, has_extremes;
    /* The sums are multiplied by this at the end, so that patches add without overflow. */
    double share;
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
        else if (is_in_row && grid->channels < MIN_VECTOR) grid->across = axis;
        else grid->outer[grid->outer_count++] = axis;
    }
    grid->row = grid->across.size * grid->channels;
    grid->has_line =
        grid->across.factor > 1 && grid->outer[0].factor > 1 && grid->row <= MAX_LINE;
}

/* A run must not end between the channels of one position that is reduced. */
static int run_length(const Grid *grid, int most) {
    return grid && grid->across.factor > 1 ? most - most % (int)grid->channels : most;
}

typedef struct {
    /* This bytearray holds the pixels and then the line. It is NULL until it is needed. */
    PyObject *memory;
    double *pixels;
    void *line; /* The line holds `real` values. */
    int in_line; /* This many rows have been merged into the line. */
    Merge merge;
    /* These are the first pixel of the current band, and the position after the band. */
    isize corner, band_end;
    isize rows_left; /* This many rows follow that band along the fastest outer axis. */
} Layer;

typedef struct {
    const Grid *grid;
    Layer layers[LAYER_COUNT];
} Patch;

INLINE double blank_of(Merge merge) {
    if (merge == ADD) return 0;
    return merge == TAKE_MIN ? INFINITY : -INFINITY;
}

#define MERGED(merge, a, b) \
    ((merge) == ADD ? (a) + (b) : (merge) == TAKE_MIN ? MIN(a, b) : MAX(a, b))

VECTORISED(scale_sums, (double *sums, isize n, double share, int64_t *overflows),
           (sums, n, share, overflows)) {
    int64_t count = 0;
    for (isize i = 0; i < n; i++) {
        count += !(fabs(sums[i]) < INFINITY);
        sums[i] *= share;
    }
    *overflows = count;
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

#endif

INLINE void TYPED(clear)(Merge merge, real *line, isize n) {
    for (isize i = 0; i < n; i++) line[i] = (real)blank_of(merge);
}

static void TYPED(open_layer)(Layer *layer, const Grid *grid, Merge merge) {
    layer->merge = merge;
    layer->pixels =
        allocate(&layer->memory, (grid->pixels + (grid->has_line ? grid->row + 8 : 0)) * 8);
    if (!layer->pixels) return;
    clear_f64(merge, layer->pixels, grid->pixels);
    if (!grid->has_line) return;
    char *spare = (char *)(layer->pixels + grid->pixels);
    layer->line = spare + (64 - (uintptr_t)spare % 64) % 64;
    TYPED(clear)(merge, layer->line, grid->row);
}

/* Allocates what every block needs before the GIL is released. Taking it back would mean a wait. */
static void TYPED(open_values)(Patch *patch) {
    if (!patch->grid) return;
    TYPED(open_layer)(&patch->layers[SHARE], patch->grid, ADD);
    if (!patch->grid->has_extremes) return;
    TYPED(open_layer)(&patch->layers[LOW], patch->grid, TAKE_MIN);
    TYPED(open_layer)(&patch->layers[HIGH], patch->grid, TAKE_MAX);
}

INLINE void TYPED(merge_to_line)(Merge merge, real *restrict line, const real *restrict x,
                                 isize n) {
    for (isize i = 0; i < n; i++) line[i] = MERGED(merge, line[i], x[i]);
}

/* Merges two rows that follow each other, which needs half as many stores. */
INLINE void TYPED(merge_two_to_line)(Merge merge, real *restrict line, const real *restrict x,
                                     isize n) {
    for (isize i = 0; i < n; i++) {
        const real both = MERGED(merge, x[i], x[n + i]);
        line[i] = MERGED(merge, line[i], both);
    }
}

INLINE void TYPED(merge_to_pixels)(Merge merge, double *restrict pixels, const real *restrict x,
                                   isize n) {
    for (isize i = 0; i < n; i++) pixels[i] = MERGED(merge, pixels[i], (double)x[i]);
}

/* Reduces `count` spans of values, whose channels alternate, to as many pixels. Each step of one
 * reduction waits for the step before, so several reductions run side by side. */
INLINE void TYPED(fold_spans)(Merge merge, int count, double *pixels, isize channels, const real *x,
                              isize span) {
    for (isize channel = 0; channel < channels; channel++) {
        real folded[SIDE_BY_SIDE];
        for (int k = 0; k < count; k++) folded[k] = x[k * span + channel];
        for (isize i = channel + channels; i < span; i += channels)
            for (int k = 0; k < count; k++) folded[k] = MERGED(merge, folded[k], x[k * span + i]);
        for (int k = 0; k < count; k++) {
            double *pixel = pixels + k * channels + channel;
            *pixel = MERGED(merge, *pixel, (double)folded[k]);
        }
    }
}

/* Does the same for one channel. With a constant `span`, the compiler can vectorise it. */
INLINE void TYPED(fold_short_spans)(Merge merge, isize count, double *restrict pixels,
                                    const real *restrict x, int span) {
    for (isize k = 0; k < count; k++) {
        real folded = x[k * span];
        for (int i = 1; i < span; i++) folded = MERGED(merge, folded, x[k * span + i]);
        pixels[k] = MERGED(merge, pixels[k], (double)folded);
    }
}

/* Reduces `n` values of one row, from `column` on, to that row's pixels. */
INLINE void TYPED(fold)(Merge merge, const Grid *grid, double *pixel, isize column, const real *x,
                        isize n) {
    const isize channels = grid->channels, lane_count = LANES - LANES % channels;
    const isize span = grid->across.factor * channels,
                start = column + grid->across.phase * channels;
    pixel += start / span * channels;
    for (isize count = span - start % span; n > 0; x += count, n -= count, count = span) {
        count = MIN(count, n);
        if (count >= 2 * LANES) {
            ALIGNED real lanes[LANES];
            TYPED(clear)(merge, lanes, LANES);
            for (isize done = 0; done < count; done += lane_count)
                TYPED(merge_to_line)(merge, lanes, x + done, MIN(lane_count, count - done));
            TYPED(fold_spans)(merge, 1, pixel, channels, lanes, lane_count);
        } else if (count == span && span <= 4 && channels == 1) {
            const isize spans = n / span;
            if (span == 2) TYPED(fold_short_spans)(merge, spans, pixel, x, 2);
            else if (span == 3) TYPED(fold_short_spans)(merge, spans, pixel, x, 3);
            else TYPED(fold_short_spans)(merge, spans, pixel, x, 4);
            count *= spans;
            pixel += spans - 1;
        } else if (count == span && n >= SIDE_BY_SIDE * span) {
            if (channels == 1) TYPED(fold_spans)(merge, SIDE_BY_SIDE, pixel, 1, x, span);
            else TYPED(fold_spans)(merge, SIDE_BY_SIDE, pixel, channels, x, span);
            count *= SIDE_BY_SIDE;
            pixel += (SIDE_BY_SIDE - 1) * channels;
        } else {
            TYPED(fold_spans)(merge, 1, pixel, channels, x, count);
        }
        pixel += channels;
    }
}

VECTORISED(TYPED(fold_band),
           (Layer * layer, const Grid *grid, isize column, const real *x, isize n),
           (layer, grid, column, x, n)) {
    double *pixels = layer->pixels + layer->corner;
    if (layer->merge == TAKE_MIN) TYPED(fold)(TAKE_MIN, grid, pixels, column, x, n);
    else if (layer->merge == TAKE_MAX) TYPED(fold)(TAKE_MAX, grid, pixels, column, x, n);
    else TYPED(fold)(ADD, grid, pixels, column, x, n);
}

INLINE void TYPED(flush)(Layer *layer, const Grid *grid) {
    if (!layer->in_line) return;
    TYPED(fold_band)(layer, grid, 0, layer->line, grid->row);
    TYPED(clear)(layer->merge, layer->line, grid->row);
    layer->in_line = 0;
}

INLINE void TYPED(pool_by)(Merge merge, Layer *layer, const Grid *grid, const Run *run,
                           const real *x) {
    isize column = run->start % grid->row;
    for (isize done = 0, count; done < run->count; done += count, column = 0) {
        const bool ends_band = run->start + done >= layer->band_end;
        if (ends_band || layer->in_line > MAX_IN_LINE) TYPED(flush)(layer, grid);
        if (ends_band) enter_band(layer, grid, run->start + done - column);
        count = MIN(run->count - done, grid->row - column);
        const isize next = done + count;
        if (layer->line && !column && next + count <= run->count &&
            run->start + next < layer->band_end) {
            TYPED(merge_two_to_line)(merge, layer->line, x + done, count);
            layer->in_line += 2;
            count *= 2;
        } else if (layer->line) {
            TYPED(merge_to_line)(merge, (real *)layer->line + column, x + done, count);
            layer->in_line += !column || !layer->in_line;
        } else if (grid->across.factor == 1) {
            TYPED(merge_to_pixels)(merge, layer->pixels + layer->corner + column, x + done, count);
        } else {
            TYPED(fold_band)(layer, grid, column, x + done, count);
        }
    }
}

VECTORISED(TYPED(pool), (Patch * patch, int which, const Run *run, const real *x),
           (patch, which, run, x)) {
    const Grid *grid = patch->grid;
    const Merge merge = which == LOW ? TAKE_MIN : which == HIGH ? TAKE_MAX : ADD;
    Layer *layer = &patch->layers[which];
    if (!layer->pixels) TYPED(open_layer)(layer, grid, merge);
    if (!layer->pixels) return;
    if (merge == TAKE_MIN) TYPED(pool_by)(TAKE_MIN, layer, grid, run, x);
    else if (merge == TAKE_MAX) TYPED(pool_by)(TAKE_MAX, layer, grid, run, x);
    else TYPED(pool_by)(ADD, layer, grid, run, x);
}

VECTORISED(TYPED(classify), (const real *restrict x, int n, uint8_t *restrict classes),
           (x, n, classes)) {
    for (int i = 0; i < n; i++) {
        signed_bits special = x[i] != x[i] ? NOT_A_NUMBER : FINITE;
        special = x[i] == (real)INFINITY ? POSINF : special;
        classes[i] = (uint8_t)(x[i] == -(real)INFINITY ? NEGINF : special);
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

/* Adds a run to every layer of a patch. Unless `all_finite`, the run may hold special values. */
static void TYPED(draw)(Patch *patch, const Run *run, const real *x, bool all_finite) {
    static const int value_layers[] = {SHARE, LOW, HIGH};
    const real fillers[] = {0, (real)INFINITY, -(real)INFINITY};
    ALIGNED real copy[RUN];
    for (int i = 0; i < (patch->grid->has_extremes ? 3 : 1); i++) {
        if (!all_finite) TYPED(fill_specials)(x, run->count, fillers[i], copy);
        TYPED(pool)(patch, value_layers[i], run, all_finite ? x : copy);
    }
    if (all_finite) return;
    ALIGNED uint8_t classes[RUN];
    TYPED(classify)(x, run->count, classes);
    for (uint8_t special = NOT_A_NUMBER; special < CLASS_COUNT; special++) {
        if (!memchr(classes, special, (size_t)run->count)) continue;
        TYPED(ones_at)(classes, run->count, special, copy);
        TYPED(pool)(patch, special, run, copy);
    }
}

/* Returns false if a sum has overflowed. */
static bool TYPED(finish_patch)(Patch *patch) {
    for (int i = 0; i < LAYER_COUNT; i++) TYPED(flush)(&patch->layers[i], patch->grid);
    double *sums = patch->layers[SHARE].pixels;
    int64_t overflows = 0;
    if (sums) scale_sums(sums, patch->grid->pixels, patch->grid->share, &overflows);
    return !overflows;
}
