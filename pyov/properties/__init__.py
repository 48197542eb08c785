"""Keys for `config` dictionaries and `get_property`. Plain strings work as well."""

from . import device as device
from . import hint as hint
from . import intel_cpu as intel_cpu
from . import log as log
from . import streams as streams
from ._values import CacheMode as CacheMode
from ._values import Property

supported_properties = Property("SUPPORTED_PROPERTIES")
available_devices = Property("AVAILABLE_DEVICES")
model_name = Property("NETWORK_NAME")
optimal_number_of_infer_requests = Property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
range_for_streams = Property("RANGE_FOR_STREAMS")
range_for_async_infer_requests = Property("RANGE_FOR_ASYNC_INFER_REQUESTS")
execution_devices = Property("EXECUTION_DEVICES")
loaded_from_cache = Property("LOADED_FROM_CACHE")
cache_dir = Property("CACHE_DIR")
cache_mode = Property("CACHE_MODE")
enable_profiling = Property("PERF_COUNT")
num_streams = Property("NUM_STREAMS")
inference_num_threads = Property("INFERENCE_NUM_THREADS")
compilation_num_threads = Property("COMPILATION_NUM_THREADS")
enable_mmap = Property("ENABLE_MMAP")
force_tbb_terminate = Property("FORCE_TBB_TERMINATE")
auto_batch_timeout = Property("AUTO_BATCH_TIMEOUT")
weights_path = Property("WEIGHTS_PATH")
key_cache_precision = Property("KEY_CACHE_PRECISION")
value_cache_precision = Property("VALUE_CACHE_PRECISION")
key_cache_group_size = Property("KEY_CACHE_GROUP_SIZE")
value_cache_group_size = Property("VALUE_CACHE_GROUP_SIZE")
