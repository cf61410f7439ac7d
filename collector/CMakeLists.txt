# Answers as people read them, for both the CLI and the web.
add_library(vitals_view STATIC)
vitals_sources(vitals_view view)
target_link_libraries(vitals_view PUBLIC vitals_checks)

# The collector's logic. It uses the services' messages, but nothing of gRPC.
add_library(vitals_collector STATIC)
vitals_sources(vitals_collector store fleet ingest query control)
target_link_libraries(vitals_collector PUBLIC vitals_checks vitals_services ext::sqlite)

# Each of these follows the log.
add_subdirectory(peers)
add_subdirectory(analysis)
add_subdirectory(export)

add_library(vitals_metrics STATIC)
vitals_sources(vitals_metrics authority metrics)
target_link_libraries(vitals_metrics PUBLIC vitals_export vitals_rpc)
add_subdirectory(web)

add_library(vitals_server STATIC)
vitals_sources(vitals_server server)
target_link_libraries(vitals_server PUBLIC vitals_web ext::grpc_reflection)

add_executable(vitals-collector)
vitals_sources(vitals-collector .)
target_link_libraries(vitals-collector PRIVATE vitals_server)

add_executable(vitals-cli)
vitals_sources(vitals-cli cli)
set_target_properties(vitals-cli PROPERTIES OUTPUT_NAME vitals)
target_link_libraries(vitals-cli PRIVATE vitals_view vitals_rpc)
vitals_node_program(vitals-cli)
