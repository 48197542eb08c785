"""Settings of OpenVINO's CPU plugin, which are accepted and have no effect."""

from ._values import Property

denormals_optimization = Property("CPU_DENORMALS_OPTIMIZATION")
sparse_weights_decompression_rate = Property("CPU_SPARSE_WEIGHTS_DECOMPRESSION_RATE")
enable_tensor_parallel = Property("ENABLE_TENSOR_PARALLEL")
