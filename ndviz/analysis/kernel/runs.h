/* A block is read in memory order, in runs that fit the nearest cache.
 *
 * An element's `position` counts in memory order, and its `place` counts in row order. */

#define MAX_AXES 66 /* NumPy allows 64 axes, and `NO_AXES` adds two. */
#define RUN_BYTES 8192
#define NOWHERE PY_SSIZE_T_MAX
#define SIGN_BIT ((uint64_t)1 << 63)

/* These axes run from the slowest to the fastest in memory. Neighbours that step as one axis are
 * joined. */
typedef struct {
    int count;
    isize size[MAX_AXES], step[MAX_AXES];
} Axes;

static const Axes NO_AXES = {2, {1, 1}, {0, 0}};

static void append_axis(Axes *axes, isize size, isize step) {
    if (size == 1) return;
    if (axes->step[axes->count - 1] != size * step) axes->size[axes->count++] = 1;
    axes->size[axes->count - 1] *= size;
    axes->step[axes->count - 1] = step;
}

static isize offset_at(const Axes *axes, isize position) {
    isize offset = 0;
    int axis = axes->count - 1;
    for (; position >= axes->size[axis]; axis--) {
        offset += position % axes->size[axis] * axes->step[axis];
        position /= axes->size[axis];
    }
    return offset + position * axes->step[axis];
}

typedef struct {
    Axes places; /* Its offsets are places. */
    isize block_size, start;
    int count;
} Run;

static bool advance(Run *run, int length) {
    run->start += run->count;
    run->count = (int)MIN(length, run->block_size - run->start);
    return run->count > 0;
}

/* Returns whether the run may hold an element that comes before this place. */
static bool may_precede(const Run *run, isize place) {
    const isize *size = run->places.size, last = run->start + run->count - 1;
    isize span = 1;
    for (int axis = run->places.count - 1; span * size[axis] < run->block_size; axis--) {
        if (run->start / (span * size[axis]) == last / (span * size[axis])) break;
        span *= size[axis];
    }
    return offset_at(&run->places, run->start - run->start % span) < place;
}

/* Lowers `place` to that of the run's first element with this code. */
static void find_first(const Run *run, const uint8_t *codes, uint8_t code, isize *place) {
    if (!may_precede(run, *place)) return;
    isize row = run->places.size[run->places.count - 1];
    for (isize from = 0; from < run->count;) {
        const uint8_t *match = memchr(codes + from, code, (size_t)(run->count - from));
        if (!match) return;
        isize position = run->start + (match - codes), matched = offset_at(&run->places, position);
        *place = MIN(*place, matched);
        from = position - position % row + row - run->start; /* Places rise along a row. */
    }
}

/* Allocates memory that Python will own, from a thread without the GIL. On failure this returns
 * NULL, and Python's error is set. */
static void *allocate(PyObject **bytearray, isize size) {
    PyGILState_STATE state = PyGILState_Ensure();
    *bytearray = PyErr_Occurred() ? NULL : PyByteArray_FromStringAndSize(NULL, size);
    void *memory = *bytearray ? PyByteArray_AsString(*bytearray) : NULL;
    PyGILState_Release(state);
    return memory;
}

/* A tally counts the elements that have some code, and keeps the place of the first. */
typedef struct {
    isize count, place;
} Tally;

static const Tally NO_TALLY = {0, NOWHERE};

VECTORISED(count_code, (const uint8_t *codes, int n, uint8_t code, int *count),
           (codes, n, code, count)) {
    uint16_t matches = 0;
    for (int i = 0; i < n; i++) matches += codes[i] == code;
    *count = matches;
}

static int add_to_tally(Tally *tally, const Run *run, const uint8_t *codes, uint8_t code) {
    int count;
    count_code(codes, run->count, code, &count);
    tally->count += count;
    if (count) find_first(run, codes, code, &tally->place);
    return count;
}

/* A peak is the highest score so far, and the first element that has it. */
typedef struct {
    uint64_t score;
    isize place;
} Peak;

static const Peak NO_PEAK = {0, NOWHERE};

/* Takes a run's best score. If this returns true, the caller must `find_first` its element. */
static bool contends(Peak *peak, const Run *run, uint64_t score) {
    if (score > peak->score) *peak = (Peak){score, NOWHERE};
    return score == peak->score && may_precede(run, peak->place);
}

/* Returns an integer that sorts as the number does, and is the same for both zeros. */
static uint64_t score_of(double value) {
    uint64_t pattern = bits_of_f64(value == 0 ? 0 : value);
    return pattern & SIGN_BIT ? ~pattern : pattern | SIGN_BIT;
}
