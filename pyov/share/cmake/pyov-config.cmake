# find_package(pyov) gives the target pyov::pyov.
if(NOT TARGET pyov::pyov)
    get_filename_component(_pyov_package "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
    add_library(pyov::pyov SHARED IMPORTED)
    set_target_properties(pyov::pyov PROPERTIES
        IMPORTED_LOCATION "${_pyov_package}/libpyov.so"
        IMPORTED_SONAME libpyov.so
        INTERFACE_INCLUDE_DIRECTORIES "${_pyov_package}/include")
    unset(_pyov_package)
endif()
