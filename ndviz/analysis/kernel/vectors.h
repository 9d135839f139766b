/* The loops are plain C. Each is compiled once for each instruction set, and chosen at run time. */

typedef Py_ssize_t isize;

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

#ifdef _MSC_VER
#define INLINE static __forceinline
#define restrict __restrict
#define SIMD(clauses)
#define ALIGNED __declspec(align(64))
#else
#define INLINE static inline __attribute__((always_inline))
#define PRAGMA(text) _Pragma(#text)
/* Lets the compiler reorder this loop's reductions, and no other arithmetic. */
#define SIMD(clauses) PRAGMA(omp simd clauses)
#define ALIGNED __attribute__((aligned(64)))
#endif

enum { BASELINE, AVX2, AVX512 };
static int instruction_set = BASELINE;

#if defined(__x86_64__) && defined(__GNUC__) && !defined(_MSC_VER)
#define HAS_X86_LOOPS
#include <cpuid.h>
#include <immintrin.h>
#define FOR_AVX2 __attribute__((target("avx2,fma,f16c")))
#define FOR_AVX512 __attribute__((target("avx2,fma,f16c,avx512f,avx512vl,avx512bw,avx512dq")))

/* Begins the definition of `void name parameters`. `arguments` repeats their names. */
#define VECTORISED(name, parameters, arguments)                                            \
    INLINE void JOIN(name, _body) parameters;                                              \
    FOR_AVX2 static void JOIN(name, _avx2) parameters { JOIN(name, _body) arguments; }     \
    FOR_AVX512 static void JOIN(name, _avx512) parameters { JOIN(name, _body) arguments; } \
    static void name parameters {                                                          \
        if (instruction_set == AVX512) JOIN(name, _avx512) arguments;                      \
        else if (instruction_set == AVX2) JOIN(name, _avx2) arguments;                     \
        else JOIN(name, _body) arguments;                                                  \
    }                                                                                      \
    INLINE void JOIN(name, _body) parameters

static bool has_all(unsigned flags, unsigned wanted) { return (flags & wanted) == wanted; }

/* Asks the processor itself, because some toolchains cannot link `__builtin_cpu_supports`. */
static int best_instruction_set(void) {
    const unsigned avx2_registers = 0x06, avx512_registers = 0xe6;
    unsigned a, b, c, d, saved_by_system;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_FMA | bit_F16C))
        return BASELINE;
    __asm__ volatile("xgetbv" : "=a"(saved_by_system), "=d"(d) : "c"(0));
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || !has_all(b, bit_AVX2) ||
        !has_all(saved_by_system, avx2_registers))
        return BASELINE;
    const unsigned avx512 = bit_AVX512F | bit_AVX512VL | bit_AVX512BW | bit_AVX512DQ;
    return has_all(b, avx512) && has_all(saved_by_system, avx512_registers) ? AVX512 : AVX2;
}
#else
#define VECTORISED(name, parameters, arguments) static void name parameters
static int best_instruction_set(void) { return BASELINE; }
#endif

#define REINTERPRET(name, From, To)    \
    INLINE To name(From from) {        \
        To to;                         \
        memcpy(&to, &from, sizeof to); \
        return to;                     \
    }
REINTERPRET(bits_of_f32, float, uint32_t)
REINTERPRET(bits_of_f64, double, uint64_t)
REINTERPRET(from_bits_f32, uint32_t, float)
REINTERPRET(from_bits_f64, uint64_t, double)
