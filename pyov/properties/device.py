"""Facts about the device."""

from ._values import DeviceType, Property

Type = DeviceType

full_name = Property("FULL_DEVICE_NAME")
architecture = Property("DEVICE_ARCHITECTURE")
type = Property("DEVICE_TYPE")
capabilities = Property("OPTIMIZATION_CAPABILITIES")
id = Property("DEVICE_ID")
priorities = Property("MULTI_DEVICE_PRIORITIES")
properties = Property("DEVICE_PROPERTIES")


class Capability:
    FP32 = "FP32"
    BF16 = "BF16"
    FP16 = "FP16"
    INT8 = "INT8"
    INT16 = "INT16"
    BIN = "BIN"
    WINOGRAD = "WINOGRAD"
    EXPORT_IMPORT = "EXPORT_IMPORT"
