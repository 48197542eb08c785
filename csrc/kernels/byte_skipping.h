/* Leaves out of a product of bytes each k at which all the rows of a tile are zero, as a third are
 * after a Relu. Sums of bytes are exact, so the data can decide where this is done.
 *
 * A tile's rows are compacted once. A strip of B is taken apart into a row for each k, and the tile
 * makes words of the four rows that it needs next, on units that multiplying leaves idle. */
#pragma once

#include "base/memory.h"
#include "kernels/gemm_tile.h"
#include "kernels/vec_dot.h"
#include "kernels/word_dot_kernels.h"

#if DOT_HAS_COMPACTION

enum { PLACE_SCALE = 8, MOST_COMPACTED_DEPTH = 65536 / PLACE_SCALE };

/* A compacted tile is two lists with a word for each k that is kept. The first has a byte of rows 0
 * to 3; the second those of rows 4 and 5, and k * PLACE_SCALE. Each four words are then rearranged
 * to hold a word of each row, and the four places. */
typedef struct compacted_tile {
    uint32_t *count, *upper, *lower;
} compacted_tile;

static compacted_tile compacted_tile_at(void *memory, size_t words, size_t row) {
    uint32_t *tile = (uint32_t *)((char *)memory + compacted_size(row, words));
    return (compacted_tile){tile, tile + GEMM_PANEL, tile + GEMM_PANEL + compacted_list(words)};
}

static void rearrange_lists(compacted_tile t, size_t count) {
    const vi upper = vi_in_fours(0x0C080400, 0x0D090501, 0x0E0A0602, 0x0F0B0703),
             lower = vi_in_fours(0x0C080400, 0x0D090501, 0x07060302, 0x0F0E0B0A);
    vi_store(t.upper + count, vi_splat(0));
    vi_store(t.lower + count, vi_splat(0));
    for (size_t i = 0; i < count; i += VF_LANES) {
        vi_store(t.upper + i, vi_shuffle_bytes(vi_load(t.upper + i), upper));
        vi_store(t.lower + i, vi_shuffle_bytes(vi_load(t.lower + i), lower));
    }
}

/* Returns how many k are kept. */
static size_t compact_tile(const gemm *g, const byte_rows *a, size_t row) {
    const compacted_tile t = compacted_tile_at(a->compacted, g->k, row);
    const vi lanes = vi_lane_numbers(), first_places = (lanes >> 2) * 16 + (lanes & 3);
    const size_t run_size = a->run_size;
    const uint8_t *starts[TILE_ROWS];
    UNROLL for (size_t i = 0; i < TILE_ROWS; i++) {
        starts[i] = a->starts[min_size(row + i, g->m - 1)];
    }
    size_t count = 0;
    for (size_t run = 0; run < a->run_count; run++)
        for (size_t at = 0; at < run_size; at += VF_BYTES) {
            const size_t from = a->runs[run] + at, k = run * round_up(run_size, 4) + at;
            vi x[8] = {{0}};
            UNROLL for (size_t i = 0; i < TILE_ROWS; i++) {
                x[i] = (vi)vb_load_upto(starts[i] + from, run_size - at);
            }
            vi_interleave_bytes(x);
            vi_interleave_bytes(x + 4);
            vu places = (vu)(first_places + (int32_t)k) * (PLACE_SCALE << 16);
            UNROLL for (size_t i = 0; i < 4; i++, places += 4 * PLACE_SCALE << 16) {
                const uint32_t kept = vi_nonzero_bits(x[i] | x[4 + i]);
                vi_store(t.upper + count, vi_compact(x[i], kept));
                vi_store(t.lower + count, vi_compact(x[4 + i] | (vi)places, kept));
                count += (size_t)__builtin_popcount(kept);
            }
        }
    rearrange_lists(t, count);
    *t.count = (uint32_t)count;
    return count;
}

static bool compact_rows(const gemm *g, const byte_rows *a, size_t columns) {
    /* As shares of the plain product: compacting takes as long as so many columns, taking B apart
     * as so many rows, and the rest is a little slower. */
    const double overhead = 14 / (double)columns + 3 / (double)g->m + 0.08;
    const size_t depth = g->k * sizeof(uint32_t), tiles = div_up(g->m, TILE_ROWS);
    if (!cpu_has_separate_adders() || columns < TILE_COLUMNS || depth > MOST_COMPACTED_DEPTH ||
        tiles < 2)
        return false;
    const size_t samples[] = {tiles / 3 * TILE_ROWS, tiles * 2 / 3 * TILE_ROWS};
    const size_t kept = compact_tile(g, a, samples[0]) + compact_tile(g, a, samples[1]);
    if ((double)kept / (double)(2 * depth) + overhead > 1) return false;
    for (size_t row = 0; row < g->m; row += TILE_ROWS)
        if (row != samples[0] && row != samples[1]) compact_tile(g, a, row);
    return true;
}

/* Interleaving three times changes nothing, so twice undoes it. */
static void take_strip_apart(const gemm *g, const float *b, vi *rows) {
    const size_t panel_stride = g->b_panel_stride;
    for (size_t left = g->k; left--; b += GEMM_PANEL, rows += 4) {
        vi x[4];
        UNROLL for (size_t j = 0; j < 4; j++) { x[j] = vi_load(b + j * panel_stride); }
        vi_interleave_bytes(x);
        vi_interleave_bytes(x);
        UNROLL for (size_t j = 0; j < 4; j++) { rows[j] = x[j]; }
    }
}

/* Fetches as much as a plain tile would. */
static __attribute__((noinline)) void sum_compacted_tile(const gemm *g, void *memory, size_t row,
                                                         gemm_fetch fetch, const uint32_t *offsets,
                                                         vf *to) {
    const compacted_tile t = compacted_tile_at(memory, g->k, row);
    const size_t count = *t.count;
    const size_t fetch_step = fetch.step * g->k / max_size(div_up(count, 4), 1);
    vi sums[TILE_ROWS][TILE_VECTORS];
    UNROLL for (size_t i = 0; i < TILE_ROWS; i++) {
        UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) {
            sums[i][j] = vi_load(offsets + j * VF_LANES);
        }
    }
    for (size_t at = 0; at < count; at += 4, fetch.at += fetch_step) {
        __builtin_prefetch(fetch.at, 0, 2);
        vi right[4];
        UNROLL for (size_t j = 0; j < 4; j++) {
            uint16_t place;
            memcpy(&place, (const char *)(t.lower + at + 2) + j * sizeof place, sizeof place);
            right[j] = vi_load((const char *)memory + (size_t)place * (VF_BYTES / PLACE_SCALE));
        }
        vi_interleave_bytes(right);
        UNROLL for (size_t i = 0; i < TILE_ROWS; i++) {
            const vi left = vi_splat((int32_t)(i < 4 ? t.upper[at + i] : t.lower[at + i - 4]));
            UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) {
                sums[i][j] = vi_dot_bytes(sums[i][j], left, right[j]);
            }
        }
    }
    UNROLL for (size_t i = 0; i < TILE_ROWS; i++) {
        UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) { *to++ = (vf)sums[i][j]; }
    }
}

#else
/* Never called. */
#define take_strip_apart(...) (void)0
#define sum_compacted_tile(...) (void)0
#endif
