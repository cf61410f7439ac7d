pkg_check_modules(HTTPLIB REQUIRED QUIET IMPORTED_TARGET cpp-httplib)

add_library(vitals_web STATIC)
vitals_sources(vitals_web .)
target_link_libraries(vitals_web PUBLIC vitals_metrics vitals_peers vitals_analysis
  PkgConfig::HTTPLIB)
