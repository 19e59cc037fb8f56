set(schemas tensor op graph object_graph meta_graph collection checkpoint)
list(TRANSFORM schemas REPLACE .+ graphkit/proto/\\0.proto OUTPUT_VARIABLE imports)
list(TRANSFORM schemas APPEND .proto OUTPUT_VARIABLE inputs)
list(TRANSFORM schemas REPLACE .+ ${GRAPHKIT_GENERATED_DIR}/graphkit/proto/\\0.pb.h
     OUTPUT_VARIABLE headers)
list(TRANSFORM headers REPLACE \\.h$ .cc OUTPUT_VARIABLE sources)

add_custom_command(
  OUTPUT ${headers} ${sources}
  COMMAND protobuf::protoc -I ${GRAPHKIT_INCLUDE_DIR} --cpp_out ${GRAPHKIT_GENERATED_DIR} ${imports}
  DEPENDS ${inputs} protobuf::protoc
  COMMENT "Generating the protobuf messages")

add_custom_target(graphkit_messages DEPENDS ${headers})

add_library(graphkit_proto STATIC ${sources})
add_dependencies(graphkit_proto graphkit_messages)
graphkit_optimize_lightly(graphkit_proto)
graphkit_allow_in_shared_library(graphkit_proto)
target_precompile_headers(graphkit_proto PRIVATE <google/protobuf/message.h>
                          <google/protobuf/map_field_inl.h> <google/protobuf/wire_format.h>)
target_compile_features(graphkit_proto PUBLIC cxx_std_20)
target_include_directories(graphkit_proto SYSTEM PUBLIC $<BUILD_INTERFACE:${GRAPHKIT_GENERATED_DIR}>)
target_link_libraries(graphkit_proto PUBLIC protobuf::libprotobuf)
