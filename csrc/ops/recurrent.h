/* Recurrent layers over whole sequences, with D directions and G gates of H units each.
 *
 * Inputs: X [batch, time, features], initial H [batch, D, H], for LSTM initial C likewise, lengths
 * [batch] (any integer type), W [D, G*H, features], R [D, G*H, H] and B [D, G*H].
 * Outputs: Y [batch, D, time, H], which is zero past each length, the last H, and for LSTM the last
 * C. A row of length 0 keeps its initial state.
 *
 * Gates are in the order f, i, c, o for LSTM and z, r, h for GRU. With linear_before_reset, a GRU's
 * B is [D, 4*H]: z and r with both biases summed, then Wb of h, then Rb of h.
 *
 * Attributes: hidden_size; direction (forward, reverse, bidirectional); clip (0 for none);
 * activations, a comma-separated text of ONNX's names in any case, for one direction or for each;
 * activations_alpha and activations_beta, which are empty or have one entry an activation. */
#pragma once

#include "graph/graph.h"
#include "ops/recurrence.h"

extern const op_def op_lstm_sequence, op_gru_sequence, op_rnn_sequence;

/* Internal: the same with one input of packed weights in place of W, R and B. */
extern const op_def op_packed_lstm, op_packed_gru, op_packed_rnn;

/* The layer that a valid node of one of these ops describes, but for its batch and time. */
MUST_USE ov_status_e recurrence_of_node(const node *n, recurrence *out);
