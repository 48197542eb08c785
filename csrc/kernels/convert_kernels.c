/* Conversions between the common types, on vectors. They give what element_set_real and
 * element_set_int do. */
#include "kernels/map_lanes.h"

/* For the rare vector that the instructions would get wrong. */
static __attribute__((noinline)) void convert_lanes(element_type from, const void *x,
                                                    element_type to, void *y, size_t lanes) {
    for (size_t i = 0; i < lanes; i++) element_set_real(to, y, i, element_get_real(from, x, i));
}

VEC_INLINE vi truncate_f32(vf x) {
    if (__builtin_expect(!vi_any(~(vf_abs(x) < 0x1p31f)), 1)) return vf_to_int(x);
    const vf copy = x;
    vi y;
    convert_lanes(F32, &copy, I32, &y, VF_LANES);
    return y;
}

VEC_INLINE vl truncate_f64(vd x) {
    const vd size = (vd)((vl)x & INT64_MAX);
    if (__builtin_expect(!vi_any((vi) ~(size < 0x1p63)), 1)) return VEC_CONVERT(x, vl);
    const vd copy = x;
    vl y;
    convert_lanes(F64, &copy, I64, &y, VF_LANES / 2);
    return y;
}

VEC_INLINE vf widen_f16(v_u16 x) {
    uint16_t halves[VF_LANES];
    memcpy(halves, &x, sizeof x);
    return vf_load_f16(halves);
}

VEC_INLINE v_u16 narrow_f16(vf x) {
    uint16_t halves[VF_LANES];
    v_u16 y;
    vf_store_f16(halves, x);
    memcpy(&y, halves, sizeof y);
    return y;
}

VEC_INLINE v_u16 narrow_bf16(vf x) {
    const vu bits = (vu)x, rounded = bits + 0x7FFF + ((bits >> 16) & 1);
    const vi is_nan = (vi)(bits & INT32_MAX) > 0x7F800000;
    return VEC_CONVERT((vu)vi_select(is_nan, (vi)(bits | 0x400000), (vi)rounded) >> 16, v_u16);
}

#define CONVERSION(name, From, To, result) MAP_DEFINE(name, 1, From, From, To, result)

CONVERSION(boolean_to_i32, v_u8, vi, (vi_from_u8(a) != 0) & 1)
CONVERSION(u8_to_i32, v_u8, vi, vi_from_u8(a))
CONVERSION(i8_to_i32, v_i8, vi, vi_from_i8(a))
CONVERSION(u16_to_i32, v_u16, vi, vi_from_u16(a))
CONVERSION(i16_to_i32, v_i16, vi, vi_from_i16(a))
CONVERSION(i64_to_i32, vl, half_i32, VEC_CONVERT(a, half_i32))
CONVERSION(f32_to_i32, vf, vi, truncate_f32(a))
CONVERSION(i32_to_i8, vi, v_u8, vi_to_u8(a))
CONVERSION(i32_to_i16, vi, v_u16, VEC_CONVERT(a, v_u16))
CONVERSION(i32_to_i64, half_i32, vl, VEC_CONVERT(a, vl))
CONVERSION(u32_to_i64, half_u32, vl, VEC_CONVERT(a, vl))
CONVERSION(i32_to_boolean, vi, v_u8, vi_to_u8((a != 0) & 1))
CONVERSION(i64_to_boolean, vl, half_u8, vl_to_u8((a != 0) & 1))
CONVERSION(f32_to_boolean, vf, v_u8, vi_to_u8((a != 0) & 1))
CONVERSION(boolean_to_f32, v_u8, vf, (vi_from_u8(a) != 0) & (vi)vf_splat(1))
CONVERSION(u8_to_f32, v_u8, vf, vf_from_int(vi_from_u8(a)))
CONVERSION(i8_to_f32, v_i8, vf, vf_from_int(vi_from_i8(a)))
CONVERSION(i32_to_f32, vi, vf, vf_from_int(a))
CONVERSION(i64_to_f32, vl, half_f32, VEC_CONVERT(a, half_f32))
CONVERSION(f16_to_f32, v_u16, vf, widen_f16(a))
CONVERSION(bf16_to_f32, v_u16, vf, (vu)vi_from_u16(a) << 16)
CONVERSION(f64_to_f32, vd, half_f32, VEC_CONVERT(a, half_f32))
CONVERSION(f32_to_f16, vf, v_u16, narrow_f16(a))
CONVERSION(f32_to_bf16, vf, v_u16, narrow_bf16(a))
CONVERSION(f32_to_f64, half_f32, vd, VEC_CONVERT(a, vd))
CONVERSION(f32_to_i64, half_f32, vl, truncate_f64(VEC_CONVERT(a, vd)))
CONVERSION(f64_to_i64, vd, vl, truncate_f64(a))
CONVERSION(i32_to_f64, half_i32, vd, VEC_CONVERT(a, vd))
CONVERSION(i64_to_f64, vl, vd, VEC_CONVERT(a, vd))

#define ONLY(type) TYPE_BIT(type)
#define EITHER_SIGN(bits) (TYPE_BIT(I##bits) | TYPE_BIT(U##bits))

static const convert_entry pairs[] = {
    {ONLY(BOOLEAN), EITHER_SIGN(32), boolean_to_i32},
    {ONLY(U8), EITHER_SIGN(32), u8_to_i32},
    {ONLY(I8), EITHER_SIGN(32), i8_to_i32},
    {ONLY(U16), EITHER_SIGN(32), u16_to_i32},
    {ONLY(I16), EITHER_SIGN(32), i16_to_i32},
    {EITHER_SIGN(64), EITHER_SIGN(32), i64_to_i32},
    {ONLY(F32), EITHER_SIGN(32), f32_to_i32},
    {EITHER_SIGN(32), EITHER_SIGN(8), i32_to_i8},
    {EITHER_SIGN(32), EITHER_SIGN(16), i32_to_i16},
    {ONLY(I32), EITHER_SIGN(64), i32_to_i64},
    {ONLY(U32), EITHER_SIGN(64), u32_to_i64},
    {EITHER_SIGN(32), ONLY(BOOLEAN), i32_to_boolean},
    {EITHER_SIGN(64), ONLY(BOOLEAN), i64_to_boolean},
    {ONLY(F32), ONLY(BOOLEAN), f32_to_boolean},
    {ONLY(BOOLEAN), ONLY(F32), boolean_to_f32},
    {ONLY(U8), ONLY(F32), u8_to_f32},
    {ONLY(I8), ONLY(F32), i8_to_f32},
    {ONLY(I32), ONLY(F32), i32_to_f32},
    {ONLY(I64), ONLY(F32), i64_to_f32},
    {ONLY(F16), ONLY(F32), f16_to_f32},
    {ONLY(BF16), ONLY(F32), bf16_to_f32},
    {ONLY(F64), ONLY(F32), f64_to_f32},
    {ONLY(F32), ONLY(F16), f32_to_f16},
    {ONLY(F32), ONLY(BF16), f32_to_bf16},
    {ONLY(F32), ONLY(F64), f32_to_f64},
    {ONLY(F32), ONLY(I64), f32_to_i64},
    {ONLY(F64), ONLY(I64), f64_to_i64},
    {ONLY(I32), ONLY(F64), i32_to_f64},
    {ONLY(I64), ONLY(F64), i64_to_f64},
    {0},
};

KERNEL_TABLE(convert_kernels) = {pairs};
