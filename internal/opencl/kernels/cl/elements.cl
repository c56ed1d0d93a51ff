// Reading and writing elements. A type that is known when the program is built folds these switches away.

#if TYPE == FLOAT64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double real;
typedef double4 real4;
#define REAL FLOAT64
#define LOG2E M_LOG2E
#define scalar(bits) as_double(bits)
#else
typedef float real;
typedef float4 real4;
#define REAL FLOAT32
#define LOG2E M_LOG2E_F
#define scalar(bits) as_float((int)(bits))
#endif

#define ROLLED _Pragma("unroll 1")
// A GPU keeps an array in registers only if all its uses are inlined and unrolled. A CPU would only compile for longer.
#if GPU
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("unroll")
// The loads of several rounds of such a loop are under way at once.
#define OVERLAPPED _Pragma("unroll 16")
#else
#define INLINE static inline
#define UNROLLED ROLLED
#define OVERLAPPED ROLLED
#endif

typedef global const uchar *restrict Input;
typedef global uchar *Output;

// Every kernel starts with these. A large grid is launched in slices, each from its own first group.
#define KERNEL(name, Params) kernel void name(const Params p, const long first_group,
#define GROUP (first_group + (long)get_group_id(0))
#define ITEM (GROUP * (long)get_local_size(0) + (long)get_local_id(0))

// A kernel whose items cooperate is built for a number of them.
#define TILED __attribute__((reqd_work_group_size(ITEMS, 1, 1)))
#define OWN ((int)get_local_id(0))
#define synchronise() barrier(CLK_LOCAL_MEM_FENCE)

// A kernel for few rows is built for a number of those too.
#define each_row(r) UNROLLED for (int r = 0; r < ROWS; r++)

INLINE long at(const Tensor t, long a, long b, long c, long d) { return t.offset + a * t.s0 + b * t.s1 + c * t.s2 + d * t.s3; }

// take removes the lowest digit, in some base, from an index.
INLINE long take(long *index, long base) {
    const long rest = (*index | base) >> 32 ? *index / base : (uint)*index / (uint)base;
    const long digit = *index - rest * base;
    *index = rest;
    return digit;
}

INLINE ushort4 to_bfloat16(float4 x) {
    const uint4 bits = as_uint4(x);
    // Rounding could carry a NaN into an infinity or a zero.
    return convert_ushort4(select(bits + 0x7fffu + (bits >> 16 & 1u), bits | 0x400000u, isnan(x)) >> 16);
}

INLINE real load(global const uchar *memory, int type, long index) {
    switch (type) {
    case FLOAT16: return vload_half(0, (global const half *)memory + index);
    case BFLOAT16: return as_float((uint)((global const ushort *)memory)[index] << 16);
    case FLOAT32: return ((global const float *)memory)[index];
    default: return ((global const real *)memory)[index];
    }
}

INLINE void store(Output memory, int type, long index, real x) {
    switch (type) {
    case FLOAT16: vstore_half_rte((float)x, 0, (global half *)memory + index); break;
    case BFLOAT16: ((global ushort *)memory)[index] = to_bfloat16((float4)((float)x)).x; break;
    case FLOAT32: ((global float *)memory)[index] = (float)x; break;
    default: ((global real *)memory)[index] = x;
    }
}

INLINE long load_integer(global const uchar *memory, const Tensor t, long a, long b) {
    const long index = at(t, a, b, 0, 0);
    return t.type == INT32 ? ((global const int *)memory)[index] : ((global const long *)memory)[index];
}

// Held is four elements as they were read. Until they are converted, nothing has to wait for them to arrive.
typedef real4 Held;

INLINE real load_bits(global const uchar *memory, int type, long index) {
#if TYPE != FLOAT64
    if (type != FLOAT32) return as_float((uint)((global const ushort *)memory)[index]);
#endif
    return load(memory, type, index);
}

// spacing is a last stride, which the compiler then knows where quads are aligned.
INLINE long spacing(bool aligned, long stride) { return aligned ? 1 : stride; }

// request reads the first count of four elements, and has zeros for the rest. If aligned they are a quad: four neighbours,
// real or of half precision, whose first index is a multiple of four, and which are all present or all absent.
INLINE Held request(global const uchar *memory, int type, bool aligned, long index, long stride, int count) {
    Held x = 0;
    if (!aligned) {
        if (count > 0) x.x = load_bits(memory, type, index);
        if (count > 1) x.y = load_bits(memory, type, index + stride);
        if (count > 2) x.z = load_bits(memory, type, index + 2 * stride);
        if (count > 3) x.w = load_bits(memory, type, index + 3 * stride);
    }
#if TYPE != FLOAT64
    else if (type != FLOAT32) {
        if (count > 0) x.lo = as_float2(*(global const uint2 *)((global const ushort *)memory + index));
    }
#endif
    else if (count > 0) x = *(global const real4 *)((global const real *)memory + index);
    return x;
}

INLINE real4 receive(int type, bool aligned, Held x) {
#if TYPE != FLOAT64
    const uint4 bits = as_uint4(x);
    if (type == FLOAT16) {
        const uint2 halves = aligned ? bits.lo : bits.even | bits.odd << 16;
        return vload_half4(0, (const half *)&halves);
    }
    if (type == BFLOAT16) return as_float4(aligned ? (uint4)(bits.x << 16, bits.x & 0xffff0000u, bits.y << 16, bits.y & 0xffff0000u) : bits << 16);
#endif
    return x;
}

INLINE real4 load_quad(global const uchar *memory, int type, long index) { return receive(type, true, request(memory, type, true, index, 1, 4)); }

INLINE real4 gather(global const uchar *memory, int type, long index, long stride, int count) {
    return receive(type, false, request(memory, type, false, index, stride, count));
}

INLINE void store_quad(Output memory, int type, long index, real4 x) {
#if TYPE != FLOAT64
    if (type != FLOAT32) {
        uint2 bits = as_uint2(to_bfloat16(x));
        if (type == FLOAT16) vstore_half4_rte(x, 0, (half *)&bits);
        *(global uint2 *)((global ushort *)memory + index) = bits;
        return;
    }
#endif
    *(global real4 *)((global real *)memory + index) = x;
}

INLINE real element(real4 x, int i) { return i == 0 ? x.x : i == 1 ? x.y : i == 2 ? x.z : x.w; }

INLINE real add_dot(real sum, real4 a, real4 b) { return sum + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }

// scatter writes up to four elements along the last axis of t.
INLINE void scatter(Output memory, int type, const Tensor t, long index, int count, real4 x) {
    if (t.quads && count >= 4) {
        store_quad(memory, type, index, x);
        return;
    }
    ROLLED for (int i = 0; i < min(count, 4); i++) store(memory, type, index + i * t.s3, element(x, i));
}

// report leaves a code for the next wait.
INLINE void report(global int *fault, int code) { atomic_max(fault, code); }

// page_of finds the page that holds a slot of a batch entry, or reports it and gives -1.
INLINE long page_of(global const uchar *table, const Tensor t, int pages, long b, int column, global int *fault) {
    const long page = load_integer(table, t, b, column);
    if (page >= 0 && page < pages) return page;
    report(fault, FAULT_BLOCK_TABLE);
    return -1;
}
