/* Macros that sources written for OpenVINO may use. Nothing here is deprecated. */
#pragma once

#define OPENVINO_DEPRECATED(message) __attribute__((deprecated(message)))
#define OPENVINO_ENUM_DEPRECATED(message) OPENVINO_DEPRECATED(message)
#define OPENVINO_DO_PRAGMA(text) _Pragma(#text)
#define OPENVINO_SUPPRESS_DEPRECATED_START \
    _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wdeprecated-declarations\"")
#define OPENVINO_SUPPRESS_DEPRECATED_END _Pragma("GCC diagnostic pop")
