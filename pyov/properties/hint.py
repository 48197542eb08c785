"""Hints on how to run a model."""

from ._values import ExecutionMode as ExecutionMode
from ._values import ModelDistributionPolicy as ModelDistributionPolicy
from ._values import PerformanceMode as PerformanceMode
from ._values import Priority as Priority
from ._values import Property
from ._values import SchedulingCoreType as SchedulingCoreType

performance_mode = Property("PERFORMANCE_HINT")
num_requests = Property("PERFORMANCE_HINT_NUM_REQUESTS")
inference_precision = Property("INFERENCE_PRECISION_HINT")
execution_mode = Property("EXECUTION_MODE_HINT")
model_priority = Property("MODEL_PRIORITY")
scheduling_core_type = Property("SCHEDULING_CORE_TYPE")
model_distribution_policy = Property("MODEL_DISTRIBUTION_POLICY")
enable_cpu_pinning = Property("ENABLE_CPU_PINNING")
enable_cpu_reservation = Property("ENABLE_CPU_RESERVATION")
enable_hyper_threading = Property("ENABLE_HYPER_THREADING")
allow_auto_batching = Property("ALLOW_AUTO_BATCHING")
dynamic_quantization_group_size = Property("DYNAMIC_QUANTIZATION_GROUP_SIZE")
kv_cache_precision = Property("KV_CACHE_PRECISION")
