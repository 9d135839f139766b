/* This is ndviz.analysis._kernel. Each function makes one pass over a block, without the GIL.
 * _kernel.pyi says what each takes and returns, and Python calls them through compiled.py. */

#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#undef MIN
#undef MAX
#include "vectors.h"
#include "runs.h"
#define IS_DOUBLE 1
#include "typed.h"
#define IS_DOUBLE 0
#include "typed.h"
#include "fit.h"
#include "levels.h"

/* Python passes a block as (values, type, axis order). */
typedef struct {
    Py_buffer view;
    isize order[MAX_AXES];
    Reader reader;
} Block;

static int refuse(const char *reason) {
    PyErr_SetString(PyExc_ValueError, reason);
    return 0;
}

static int read_integers(PyObject *tuple, int count, isize *to) {
    if (!PyTuple_Check(tuple) || PyTuple_Size(tuple) != count)
        return refuse("expected a tuple with one integer for each axis");
    for (int i = 0; i < count; i++) {
        to[i] = PyNumber_AsSsize_t(PyTuple_GetItem(tuple, i), PyExc_OverflowError);
        if (to[i] < 0) return PyErr_Occurred() ? 0 : refuse("expected no negative integer");
    }
    return 1;
}

static int plan_reader(Block *block, int type, PyObject *order) {
    const Py_buffer *view = &block->view;
    if (type < 0 || type >= TYPE_COUNT || TYPE_SIZES[type] != view->itemsize)
        return refuse("the values are not of the type given");
    if (!view->len || view->ndim > MAX_AXES - 2) return refuse("the block has no usable shape");
    if (!read_integers(order, view->ndim, block->order)) return 0;
    block->reader = (Reader){view->buf, NO_AXES, (Type)type};
    bool seen[MAX_AXES] = {false};
    for (int i = 0; i < view->ndim; i++) {
        isize axis = block->order[i];
        if (axis >= view->ndim || seen[axis]) return refuse("the order must name each axis once");
        seen[axis] = true;
        append_axis(&block->reader.axes, view->shape[axis], view->strides[axis]);
    }
    return 1;
}

/* This is a converter for "O&". Python calls it again with NULL if a later argument is refused. */
static int open_block(PyObject *given, void *address) {
    Block *block = address;
    PyObject *values, *order;
    int type;
    if (given) {
        if (!PyArg_Parse(given, "(OiO)", &values, &type, &order)) return 0;
        if (PyObject_GetBuffer(values, &block->view, PyBUF_STRIDES) < 0) return 0;
        if (plan_reader(block, type, order)) return Py_CLEANUP_SUPPORTED;
    }
    PyBuffer_Release(&block->view);
    return 0;
}

static Run first_run(const Block *block) {
    const Py_buffer *view = &block->view;
    Run run = {NO_AXES, 1, 0, 0};
    isize steps[MAX_AXES];
    for (int axis = view->ndim - 1; axis >= 0; axis--) {
        steps[axis] = run.block_size;
        run.block_size *= view->shape[axis];
    }
    for (int i = 0; i < view->ndim; i++)
        append_axis(&run.places, view->shape[block->order[i]], steps[block->order[i]]);
    return run;
}

/* `given` is (factors, phases, share, extremes), or None, which leaves the patch with no grid. */
static int open_patch(PyObject *given, const Block *block, Grid *grid, Patch *patch) {
    if (given == Py_None) return 1;
    const int count = block->view.ndim;
    PyObject *factor_tuple, *phase_tuple;
    isize factors[MAX_AXES], phases[MAX_AXES];
    PooledAxis axes[MAX_AXES];
    int extremes;
    if (!PyArg_Parse(given, "(OOdp)", &factor_tuple, &phase_tuple, &grid->share, &extremes) ||
        !read_integers(factor_tuple, count, factors) || !read_integers(phase_tuple, count, phases))
        return 0;
    for (int i = 0; i < count; i++) {
        isize axis = block->order[count - 1 - i];
        if (phases[axis] >= factors[axis] || factors[axis] > NOWHERE / (4 * MIN_VECTOR))
            return refuse("a factor is out of range");
        axes[i] = (PooledAxis){block->view.shape[axis], factors[axis], phases[axis], 0};
    }
    plan_grid(grid, axes, count);
    grid->has_extremes = extremes;
    patch->grid = grid;
    return 1;
}

/* `given` is None, which leaves `view` empty, or an array of at least this size to write to. */
static int open_output(PyObject *given, isize bytes, Py_buffer *view) {
    if (given == Py_None) return 1;
    if (PyObject_GetBuffer(given, view, PyBUF_WRITABLE) < 0) return 0;
    return view->len >= bytes || refuse("the output is too short");
}

/* Returns the layers by name, or NULL after any error. Either way, the patch releases them. */
static PyObject *take_layers(Patch *patch) {
    PyObject *layers = PyErr_Occurred() ? NULL : PyDict_New();
    for (int i = 0; i < LAYER_COUNT; i++) {
        PyObject *memory = patch->layers[i].memory;
        if (layers && memory && PyDict_SetItemString(layers, LAYER_NAMES[i], memory) < 0)
            Py_CLEAR(layers);
        Py_XDECREF(memory);
    }
    return layers;
}

static isize place_of(Peak peak) { return peak.place == NOWHERE ? -1 : peak.place; }

static PyObject *scan(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Block block;
    PyObject *pooling, *sampled;
    Statistics statistics = {
        {NO_TALLY, NO_TALLY, NO_TALLY, NO_TALLY}, 0, NO_PEAK, NO_PEAK, {.scale = 0}};
    Moments *moments = &statistics.moments;
    Sample sample = {0};
    if (!PyArg_ParseTuple(arguments, "O&dO(nnO)", open_block, &block, &moments->scale, &pooling,
                          &sample.next, &sample.step, &sampled))
        return NULL;
    Run run = first_run(&block);
    Grid grid;
    Patch patch = {0};
    Py_buffer output = {0};
    bool is_done = false;
    if (((sample.next >= 0 && sample.step > 0) || refuse("the sample must step forwards")) &&
        open_output(sampled, (run.block_size / sample.step + 1) * 8, &output) &&
        open_patch(pooling, &block, &grid, &patch)) {
        sample.values = output.buf;
        (block.reader.type <= F32 ? open_values_f32 : open_values_f64)(&patch);
        Py_BEGIN_ALLOW_THREADS
        is_done = (block.reader.type <= F32 ? scan_f32 : scan_f64)(
            &block.reader, &run, moments->scale ? &statistics : NULL, &patch, &sample);
        Py_END_ALLOW_THREADS
    }
    PyBuffer_Release(&output);
    PyBuffer_Release(&block.view);
    const Tally *classes = statistics.classes;
    return Py_BuildValue("Ni(((nn)(nn)(nn))nnn(nddd))n", take_layers(&patch), (int)is_done,
                         classes[NOT_A_NUMBER].count, classes[NOT_A_NUMBER].place,
                         classes[POSINF].count, classes[POSINF].place, classes[NEGINF].count,
                         classes[NEGINF].place, statistics.zeros, place_of(statistics.low),
                         place_of(statistics.high), moments->count, moments->origin, moments->total,
                         moments->deviation, sample.count);
}

static int check_alike(const Block *a, const Block *b) {
    bool are_alike = a->view.ndim == b->view.ndim;
    for (int i = 0; are_alike && i < a->view.ndim; i++)
        are_alike = a->view.shape[i] == b->view.shape[i] && a->order[i] == b->order[i];
    return are_alike || refuse("the blocks differ in shape or order");
}

static PyObject *compare(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Block actual, expected;
    PyObject *pooling;
    Comparison result = {
        .mismatches = NO_TALLY, .unmatched = NO_TALLY, .gap = NO_PEAK, .steps = NO_PEAK};
    if (!PyArg_ParseTuple(arguments, "O&O&(ddp)(dddi)Op", open_block, &actual, open_block,
                          &expected, &result.rtol, &result.atol, &result.equal_nan, &result.eps,
                          &result.smallest, &result.max, &result.rounded_side, &pooling,
                          &result.wants_flags))
        return NULL;
    /* Integers, which count no steps, get their tolerance in doubles. */
    const bool in_floats =
        MAX(actual.reader.type, expected.reader.type) <= F32 && (result.eps || !result.rtol);
    Run run = first_run(&actual);
    Grid grid, with_extremes;
    Patch *panels = result.panels;
    bool is_done = false;
    if (check_alike(&actual, &expected) && open_patch(pooling, &actual, &grid, &panels[ACTUAL]) &&
        open_patch(pooling, &actual, &with_extremes, &panels[DIFFERENCE])) {
        panels[MISMATCHES].grid = panels[EXPECTED].grid = panels[ACTUAL].grid;
        with_extremes.has_extremes = true;
        Py_BEGIN_ALLOW_THREADS
        is_done = (in_floats ? compare_f32 : compare_f64)(&actual.reader, &expected.reader, &run,
                                                          &result);
        Py_END_ALLOW_THREADS
    }
    PyBuffer_Release(&actual.view);
    PyBuffer_Release(&expected.view);
    const bool are_whole = min_normal(&result) <= (in_floats ? FLT_MIN : DBL_MIN);
    const uint64_t steps = result.steps.score;
    return Py_BuildValue(
        "(NNNN)iN(nn)(nn)(dn)(Nn)din(dddd)", take_layers(&panels[MISMATCHES]),
        take_layers(&panels[ACTUAL]), take_layers(&panels[EXPECTED]),
        take_layers(&panels[DIFFERENCE]), (int)is_done,
        result.flag_memory ? result.flag_memory : Py_NewRef(Py_None), result.mismatches.count,
        result.mismatches.place, result.unmatched.count, result.unmatched.place,
        from_bits_f64(result.gap.score), place_of(result.gap),
        are_whole ? PyLong_FromUnsignedLongLong(steps) : PyFloat_FromDouble(from_bits_f64(steps)),
        place_of(result.steps), in_floats ? FLT_EPSILON : DBL_EPSILON, result.rounded_side,
        result.nans, result.norms.error, result.norms.expected, result.norms.actual,
        result.norms.product);
}

static PyObject *fit(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Block actual, expected;
    Fit result = {.low = -INFINITY, .high = INFINITY};
    if (!PyArg_ParseTuple(arguments, "O&O&pdd", open_block, &actual, open_block, &expected,
                          &result.is_factor, &result.rtol, &result.atol))
        return NULL;
    Run run = first_run(&actual);
    if (check_alike(&actual, &expected)) {
        Py_BEGIN_ALLOW_THREADS
        fit_blocks(&actual.reader, &expected.reader, &run, &result);
        Py_END_ALLOW_THREADS
    }
    PyBuffer_Release(&actual.view);
    PyBuffer_Release(&expected.view);
    if (PyErr_Occurred()) return NULL;
    return Py_BuildValue("iddnn", !result.unusual, result.low, result.high, result.count,
                         result.evidence);
}

static PyObject *cast(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Block block;
    PyObject *pooling, *counted;
    Cast result = {.fates = {NO_TALLY, NO_TALLY, NO_TALLY, NO_TALLY, NO_TALLY},
                   .worst = NO_PEAK,
                   .furthest = NO_PEAK,
                   .end_sizes = {INFINITY, 0},
                   .end_entries = {-1, -1}};
    Target *target = &result.target;
    if (!PyArg_ParseTuple(arguments, "O&(iddddpppp)O(nnO)", open_block, &block, &target->kind,
                          &target->min, &target->max, &target->eps, &target->smallest,
                          &target->has_inf, &target->has_nan, &target->has_negatives,
                          &target->has_zero, &pooling, &result.next_sampled, &result.sample_step,
                          &counted))
        return NULL;
    Run run = first_run(&block);
    Grid grid;
    Py_buffer output = {0};
    bool is_done = false;
    if (((result.next_sampled >= 0 && result.sample_step > 0) ||
         refuse("the sample must step forwards")) &&
        open_output(counted, EXPONENT_COUNT * FATE_COUNT * 8, &output) &&
        open_patch(pooling, &block, &grid, &result.patch)) {
        result.magnitudes = output.buf;
        Py_BEGIN_ALLOW_THREADS
        is_done = (block.reader.type <= F32 ? cast_f32 : cast_f64)(&block.reader, &run, &result);
        Py_END_ALLOW_THREADS
    }
    PyBuffer_Release(&output);
    PyBuffer_Release(&block.view);
    const Tally *fates = result.fates;
    return Py_BuildValue("Ni((nn)(nn)(nn)(nn)(nn))(dn)(dn)(dd)(nn)", take_layers(&result.patch),
                         (int)is_done, fates[0].count, fates[0].place, fates[1].count,
                         fates[1].place, fates[2].count, fates[2].place, fates[3].count,
                         fates[3].place, fates[4].count, fates[4].place,
                         from_bits_f64(result.worst.score), place_of(result.worst),
                         from_bits_f64(result.furthest.score), place_of(result.furthest),
                         result.norms.error, result.norms.expected,
                         result.end_entries[0], result.end_entries[1]);
}

static PyObject *levels(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Py_buffer values, output;
    Scale scale;
    if (!PyArg_ParseTuple(arguments, "y*ddddw*", &values, &scale.low, &scale.high, &scale.top,
                          &scale.offset, &output))
        return NULL;
    if (values.len == 8 * output.len || refuse("the output must have a byte for each value")) {
        Py_BEGIN_ALLOW_THREADS
        place_on_scale(values.buf, output.len, scale, output.buf);
        Py_END_ALLOW_THREADS
    }
    PyBuffer_Release(&values);
    PyBuffer_Release(&output);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static PyObject *limit_instructions(PyObject *Py_UNUSED(module), PyObject *arguments) {
    int widest;
    if (!PyArg_ParseTuple(arguments, "i", &widest)) return NULL;
    instruction_set = MAX(BASELINE, MIN(widest, best_instruction_set()));
    return PyLong_FromLong(instruction_set);
}

static PyMethodDef methods[] = {
    {"scan", scan, METH_VARARGS, NULL},
    {"compare", compare, METH_VARARGS, NULL},
    {"fit", fit, METH_VARARGS, NULL},
    {"cast", cast, METH_VARARGS, NULL},
    {"levels", levels, METH_VARARGS, NULL},
    {"limit_instructions", limit_instructions, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_kernel", .m_methods = methods};

PyMODINIT_FUNC PyInit__kernel(void) { return PyModuleDef_Init(&definition); }
