find_package(Snappy CONFIG REQUIRED)
vitals_test(export_test . vitals_export Snappy::snappy)
