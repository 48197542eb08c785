#include "kernels/cpu.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

static const char *const isa_names[ISA_COUNT] = {
    "generic",
#if defined(__x86_64__)
    "avx2",    "avx2_vnni", "avx512", "avx512_vnni", "avx512_bf16",
#elif defined(__aarch64__)
    "neon",
    "neon_dot",
#endif
};

static struct {
    bool supported[ISA_COUNT];
    bool separate_adders;
    char brand[49];
} cpu;

#if defined(__x86_64__)
typedef struct leaf {
    uint32_t a, b, c, d;
} leaf;

/* All zero if the CPU has no such leaf. */
static leaf read_leaf(uint32_t number, uint32_t subleaf) {
    leaf l = {0};
    __get_cpuid_count(number, subleaf, &l.a, &l.b, &l.c, &l.d);
    return l;
}

static bool has_all(uint32_t bits, uint32_t wanted) { return (bits & wanted) == wanted; }

static void read_brand(void) {
    leaf text[4] = {{0}};
    for (uint32_t i = 0; i < 3; i++) text[i] = read_leaf(0x80000002 + i, 0);
    const char *start = (const char *)text + strspn((const char *)text, " ");
    size_t length = strlen(start);
    while (length && start[length - 1] == ' ') length--;
    memcpy(cpu.brand, start, length);
}

static void read_features(void) {
    enum { YMM_STATE = 0x06, ZMM_STATE = 0xE6, ZEN_FAMILY = 0x17 };
    /* -mavx2 lets the compiler use these too, and a hypervisor can hide each by itself. */
    enum { IMPLIED = bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_AVX };
    const leaf basic = read_leaf(1, 0), extended = read_leaf(7, 0);
    const leaf later = extended.a >= 1 ? read_leaf(7, 1) : (leaf){0};
    uint32_t saved = 0, unused = 0; /* the registers that the system saves across switches */
    /* Volatile, or it could be moved ahead of the test, to where it is illegal. */
    if (basic.c & bit_OSXSAVE) __asm__ volatile("xgetbv" : "=a"(saved), "=d"(unused) : "c"(0));

    bool *has = cpu.supported;
    has[ISA_AVX2] = has_all(saved, YMM_STATE) && has_all(basic.c, IMPLIED | bit_FMA | bit_F16C) &&
                    has_all(extended.b, bit_AVX2);
    has[ISA_AVX2_VNNI] = has[ISA_AVX2] && has_all(later.a, bit_AVXVNNI);
    has[ISA_AVX512] = has[ISA_AVX2] && has_all(saved, ZMM_STATE) &&
                      has_all(extended.b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL);
    has[ISA_AVX512_VNNI] = has[ISA_AVX512] && has_all(extended.c, bit_AVX512VNNI);
    has[ISA_AVX512_BF16] = has[ISA_AVX512_VNNI] && has_all(later.a, bit_AVX512BF16);

    const uint32_t family = ((basic.a >> 8) & 0xF) + ((basic.a >> 20) & 0xFF);
    cpu.separate_adders = read_leaf(0, 0).b == signature_AMD_ebx && family >= ZEN_FAMILY;
}
#elif defined(__aarch64__)
static void read_brand(void) { memcpy(cpu.brand, "AArch64", sizeof "AArch64"); }

static void read_features(void) {
    /* The dot product needs -march=armv8.2-a, which allows the other three as well. */
    const unsigned long dot = HWCAP_ASIMDDP | HWCAP_ASIMDRDM | HWCAP_ATOMICS | HWCAP_CRC32;
    const unsigned long features = getauxval(AT_HWCAP);
    cpu.supported[ISA_NEON] = features & HWCAP_ASIMD;
    cpu.supported[ISA_NEON_DOT] = cpu.supported[ISA_NEON] && (features & dot) == dot;
}
#else
static void read_brand(void) { memcpy(cpu.brand, "CPU", sizeof "CPU"); }
static void read_features(void) {}
#endif

static atomic_int chosen = ISA_COUNT;

static void detect(void) {
    read_features();
    cpu.supported[ISA_GENERIC] = true;
    const char *cap = getenv("PYOV_ISA");
    int best = ISA_GENERIC;
    for (int set = 0; set < ISA_COUNT; set++) {
        if (cpu.supported[set]) best = set;
        if (cap && strcasecmp(cap, isa_names[set]) == 0) break;
    }
    atomic_store(&chosen, best);
}

isa cpu_isa(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (atomic_load_explicit(&chosen, memory_order_acquire) == ISA_COUNT)
        pthread_once(&once, detect);
    return (isa)atomic_load_explicit(&chosen, memory_order_relaxed);
}

const char *isa_name(isa set) { return isa_names[set]; }

const char *cpu_brand(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_brand);
    return cpu.brand;
}

bool cpu_has_separate_adders(void) { return cpu_isa() != ISA_GENERIC && cpu.separate_adders; }

bool cpu_has_bf16(void) {
#if defined(__x86_64__)
    return cpu_isa() == ISA_AVX512_BF16;
#else
    return false;
#endif
}
