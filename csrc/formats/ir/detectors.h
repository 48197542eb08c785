/* The lowerings of detectors' layers, and their schemas, for the table of composites. */
#pragma once

#include "formats/ir/network.h"

extern const attr prior_box_attrs[], clustered_prior_box_attrs[], region_yolo_attrs[];

void lower_prior_box(graph *g, const layer *l);
void lower_clustered_prior_box(graph *g, const layer *l);
void lower_region_yolo(graph *g, const layer *l);
