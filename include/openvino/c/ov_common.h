/* Status codes and element types, shared by every other header. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <wchar.h>

#ifdef __cplusplus
#define OPENVINO_C_API_EXTERN extern "C"
#else
#define OPENVINO_C_API_EXTERN extern
#endif

#ifndef OPENVINO_C_API
#define OPENVINO_C_API(...) OPENVINO_C_API_EXTERN __attribute__((visibility("default"))) __VA_ARGS__
#endif
#ifndef OPENVINO_C_VAR
#define OPENVINO_C_VAR(...) OPENVINO_C_API(__VA_ARGS__)
#endif
#ifndef OPENVINO_ENABLE_UNICODE_PATH_SUPPORT
#define OPENVINO_ENABLE_UNICODE_PATH_SUPPORT
#endif
#define OPENVINO_C_API_CALLBACK
#define OV_NODISCARD __attribute__((warn_unused_result))

/* Any call gives INVALID_C_PARAM for a NULL that it does not allow, and NOT_ALLOCATED when memory
 * runs out. A call that fails writes nothing through its result pointers. Frees accept NULL. */
typedef enum {
    OK = 0,
    GENERAL_ERROR = -1,
    NOT_IMPLEMENTED = -2,
    NETWORK_NOT_LOADED = -3,
    PARAMETER_MISMATCH = -4,
    NOT_FOUND = -5,
    OUT_OF_BOUNDS = -6,
    UNEXPECTED = -7,
    REQUEST_BUSY = -8,
    RESULT_NOT_READY = -9,
    NOT_ALLOCATED = -10,
    INFER_NOT_STARTED = -11,
    NETWORK_NOT_READ = -12,
    INFER_CANCELLED = -13,
    INVALID_C_PARAM = -14,
    UNKNOWN_C_ERROR = -15,
    NOT_IMPLEMENT_C_METHOD = -16,
    UNKNOW_EXCEPTION = -17,
} ov_status_e;

typedef enum {
    DYNAMIC = 0,
    BOOLEAN,
    OV_BOOLEAN = BOOLEAN,
    BF16,
    F16,
    F32,
    F64,
    I4,
    I8,
    I16,
    I32,
    I64,
    U1,
    U2,
    U3,
    U4,
    U6,
    U8,
    U16,
    U32,
    U64,
    NF4,
    F8E4M3,
    F8E5M3, /* five exponent and two mantissa bits, despite the name */
    STRING,
    F4E2M1,
    F8E8M0,
} ov_element_type_e;

/* Called twice: with a NULL output to learn the output's size, and then to fill it. */
typedef void (*encryption_func)(const char *input, size_t input_size, char *output,
                                size_t *output_size);

typedef struct {
    encryption_func encrypt_func;
    encryption_func decrypt_func;
} ov_encryption_callbacks;

/* A few static words for a status. Do not free them. */
OPENVINO_C_API(const char *) ov_get_error_info(ov_status_e status);

/* Frees a string that the library returned. */
OPENVINO_C_API(void) ov_free(const char *content);

/* A copy, for ov_free, of the message of this thread's last failure; NULL before the first. */
OPENVINO_C_API(const char *) ov_get_last_err_msg(void);
