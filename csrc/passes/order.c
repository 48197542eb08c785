/* Every pass, in the order in which it runs. A pass is in the file of its name unless noted. */
#include "passes/order.h"

#define RUN(name)                                  \
    do {                                           \
        extern const pass_def pass_##name;         \
        TRY(pass_apply(&pass_##name, g, context)); \
    } while (0)

ov_status_e passes_at_compile(graph **g, pass_context *context) {
    /* Bodies are compiled as graphs of their own. */
    RUN(bodies);

    /* Types and ops that no kernel runs. Bytes that can stay bytes are found first. */
    RUN(split_fake_quantize);
    RUN(keep_bytes);
    RUN(widen);
    RUN(lower_math);

    /* Quantised patterns, before folding turns their weights into floats. */
    RUN(dequantized_products);
    RUN(gather_first);
    RUN(pack_integer_weights); /* pack_compressed.c */

    /* Constants, and then the packing of integer weights. */
    RUN(fold_early); /* fold.c */
    RUN(pack_integers);

    /* Simplification. */
    RUN(simplify_moves);
    RUN(merge_transposes);
    RUN(delay_broadcasts);
    RUN(simplify);
    RUN(merge_equal);

    /* Patterns that exporters spell out. */
    RUN(fuse_activations);
    RUN(fuse_norms);
    RUN(layer_norm);
    RUN(table_lookup);

    /* Convolution: scales into weights, then layout, then fusion and packing. */
    RUN(group_norms);
    RUN(channel_shuffles); /* transpose_chains.c */
    RUN(convolution_prologue);
    RUN(image_lowering);
    RUN(channels_last);
    RUN(fourier_filters);
    RUN(convolution_epilogue);
    RUN(image_norm_activations); /* group_norms.c */
    RUN(filter_packing);

    /* Dense and recurrent weights. */
    RUN(pruned_weights);
    RUN(pack_half_weights); /* pack_compressed.c */
    RUN(pack_dense);
    RUN(compressed_epilogue); /* pack_compressed.c */
    RUN(pack_recurrent);

    /* What the passes above left to fold, and requantisation. */
    RUN(fold_late); /* fold.c */
    RUN(fuse_quantize);
    RUN(integer_epilogue);
    return OK;
}

ov_status_e passes_at_plan(graph **g, pass_context *context) {
    /* Patterns that need static shapes. */
    RUN(delay_planned_broadcasts); /* delay_broadcasts.c */
    RUN(fuse_attention);
    RUN(fuse_norms);
    RUN(image_lowering);
    RUN(layer_norm);
    RUN(shrink_first);

    /* Epilogues. */
    RUN(convolution_epilogue);
    RUN(dense_epilogue);
    RUN(integer_epilogue);
    RUN(exact_in_f32);
    RUN(fuse_extremes);

    /* Rows that reach no output. */
    RUN(picked_rows);
    RUN(padded_rows);

    /* Grouped heads, chains of transposes, and image layers that run in bands. */
    RUN(grouped_heads);
    RUN(transpose_chains);
    RUN(image_means);
    RUN(image_pipelines);

    /* Last, since a chain hides its nodes from every other pass. */
    RUN(fuse_elementwise);
    return OK;
}
