/* This file is included twice: first with `real` as double, and then as float. */

#if IS_DOUBLE
#define real double
#define bits uint64_t
#define signed_bits int64_t
#define TYPED(name) name##_f64
#define MATH(name) name
#define REAL_TYPE F64
#define EPSILON DBL_EPSILON
#define MIN_NORMAL DBL_MIN
#else
#define real float
#define bits uint32_t
#define signed_bits int32_t
#define TYPED(name) name##_f32
#define MATH(name) name##f
#define REAL_TYPE F32
#define EPSILON FLT_EPSILON
#define MIN_NORMAL FLT_MIN
#endif
#define RUN (RUN_BYTES / (int)sizeof(real))

#include "read.h"
#include "pool.h"
#include "scan.h"
#include "norms.h"
#include "cast.h"
#include "compare.h"

#undef real
#undef bits
#undef signed_bits
#undef TYPED
#undef MATH
#undef REAL_TYPE
#undef EPSILON
#undef MIN_NORMAL
#undef RUN
#undef IS_DOUBLE
