# graphkit_embed(FILE NAME) makes NAME.inc, which is the file's bytes as a string literal.
set(embedded "")
macro(graphkit_embed file name)
  add_custom_command(
    OUTPUT ${GRAPHKIT_GENERATED_DIR}/${name}.inc
    COMMAND ${CMAKE_COMMAND} -DINPUT=${file} -DOUTPUT=${GRAPHKIT_GENERATED_DIR}/${name}.inc
            -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    DEPENDS ${file} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    COMMENT "Embedding ${name}")
  list(APPEND embedded ${GRAPHKIT_GENERATED_DIR}/${name}.inc)
endmacro()

foreach(format tensorflow onnx)
  set(text ${CMAKE_CURRENT_SOURCE_DIR}/formats/${format}/op_signatures.pbtxt)
  set(binary ${GRAPHKIT_GENERATED_DIR}/${format}_signatures.pb)
  add_custom_command(
    OUTPUT ${binary}
    COMMAND protobuf::protoc -I ${GRAPHKIT_INCLUDE_DIR} --encode graphkit.proto.OpList
            graphkit/proto/op.proto < ${text} > ${binary}
    DEPENDS ${text}
    COMMENT "Encoding the op signatures of ${format}")
  graphkit_embed(${binary} ${format}_signatures)
endforeach()
graphkit_embed(${CMAKE_CURRENT_SOURCE_DIR}/formats/tflite/schema.txt tflite_schema)
foreach(file page.css page.html page.js)
  graphkit_embed(${CMAKE_CURRENT_SOURCE_DIR}/report/page/${file} ${file})
endforeach()

add_custom_target(graphkit_generated DEPENDS ${embedded})
add_dependencies(graphkit_generated graphkit_messages)

graphkit_library(model
  model/attr.cc
  model/attr_data.cc
  model/edit.cc
  model/editor.cc
  model/file_format.cc
  model/graph.cc
  model/meta_graph.cc
  model/model.cc
  model/names.cc
  model/node_rules.cc
  model/references.cc
  model/save.cc
  model/stored_tensor.cc
  model/summary.cc
  model/topology.cc
  formats/foreign.cc
  formats/frontends.cc
  formats/unwrap.cc
  formats/native/assembler.cc
  formats/native/frontend.cc
  formats/onnx/frontend.cc
  formats/onnx/graph_reader.cc
  formats/onnx/read.cc
  formats/onnx/tensors.cc
  formats/protobuf/fields.cc
  formats/protobuf/serialize.cc
  formats/protobuf/signature_table.cc
  formats/protobuf/strings.cc
  formats/protobuf/wire.cc
  formats/tensorflow/checkpoint.cc
  formats/tensorflow/checkpoint_writer.cc
  formats/tensorflow/crc32c.cc
  formats/tensorflow/detect_format.cc
  formats/tensorflow/encode.cc
  formats/tensorflow/frontend.cc
  formats/tensorflow/functions.cc
  formats/tensorflow/identities.cc
  formats/tensorflow/index.cc
  formats/tensorflow/index_meta_graph.cc
  formats/tensorflow/inline.cc
  formats/tensorflow/model_files.cc
  formats/tensorflow/op_signatures.cc
  formats/tensorflow/read.cc
  formats/tensorflow/records.cc
  formats/tensorflow/save_folder.cc
  formats/tensorflow/saver.cc
  formats/tensorflow/served.cc
  formats/tensorflow/served_state.cc
  formats/tensorflow/sorted_table.cc
  formats/tflite/flat_table.cc
  formats/tflite/frontend.cc
  formats/tflite/options.cc
  formats/tflite/read.cc
  formats/tflite/schema.cc
  formats/tflite/subgraph_reader.cc
  formats/tflite/tensors.cc
  diff/canon.cc
  diff/across_formats.cc
  diff/dialects.cc
  diff/diff.cc
  diff/classify/annotate.cc
  diff/classify/classify.cc
  diff/classify/entries.cc
  diff/classify/layers.cc
  diff/classify/wiring.cc
  diff/match/comparison.cc
  diff/match/fingerprints.cc
  diff/match/isomorphism.cc
  diff/match/local_search.cc
  diff/match/match.cc
  diff/match/origins.cc
  diff/match/partition.cc
  diff/match/similarity.cc
  diff/match/single_edit.cc
  diff/native/dialect.cc
  diff/native/onnx.cc
  diff/native/tflite.cc
  diff/normalize/bypass.cc
  diff/normalize/canonical_attr.cc
  diff/normalize/digest.cc
  diff/normalize/label.cc
  diff/normalize/node_labels.cc
  diff/normalize/normal_form.cc
  diff/normalize/normalize.cc
  diff/normalize/normalize_graph.cc
  diff/normalize/patterns.cc
  diff/normalize/record.cc
  diff/normalize/values.cc
  diff/tensorflow/checkpoint_objects.cc
  diff/tensorflow/counters.cc
  diff/tensorflow/dialect.cc
  diff/tensorflow/idioms.cc
  diff/tensorflow/metadata.cc
  diff/tensorflow/objects.cc
  diff/tensorflow/plumbing.cc
  diff/tensorflow/scopes.cc
  diff/tensorflow/shared_names.cc
  diff/tensorflow/tables.cc
  diff/tensorflow/variables.cc
  report/change_groups.cc
  report/diff_text.cc
  report/histogram.cc
  report/html.cc
  report/json.cc
  report/listing.cc
  report/markdown.cc
  report/merged_graph.cc
  report/picture.cc
  report/rename_rules.cc
  report/review.cc
  report/review_layers.cc
  report/review_weights.cc
  report/run_lines.cc
  report/summary_text.cc
  report/terminal.cc
  report/wording.cc)
add_dependencies(graphkit_model graphkit_generated)
foreach(folder report formats_native formats_onnx formats_tflite diff_native)
  graphkit_optimize_lightly(graphkit_model ${folder})
endforeach()
target_precompile_headers(graphkit_model PRIVATE <google/protobuf/message.h>
                          <google/protobuf/map_field.h>)
target_include_directories(graphkit_model SYSTEM PRIVATE ${FLATBUFFERS_INCLUDE_DIR})
target_link_libraries(graphkit_model PUBLIC graphkit::tensor graphkit_proto
  PRIVATE absl::str_format $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> PkgConfig::isal PkgConfig::re2
          PkgConfig::xxhash Snappy::snappy Threads::Threads OpenMP::OpenMP_CXX)

# Part of graphkit::runtime: all of it that the command needs.
graphkit_library(executor
  ops/op.cc
  ops/registry.cc
  ops/array/diagonal.cc
  ops/array/gather.cc
  ops/array/generator.cc
  ops/array/join.cc
  ops/array/rearrange.cc
  ops/array/scatter.cc
  ops/array/search.cc
  ops/array/slice.cc
  ops/array/sparse.cc
  ops/array/view.cc
  ops/control/control.cc
  ops/control/host.cc
  ops/core/bind.cc
  ops/core/call.cc
  ops/core/composite.cc
  ops/core/elementwise.cc
  ops/core/placement.cc
  ops/core/resources.cc
  ops/core/results.cc
  ops/core/rules.cc
  ops/core/strings.cc
  ops/core/variants.cc
  ops/feature/count.cc
  ops/feature/cross.cc
  ops/image/color.cc
  ops/image/decode.cc
  ops/image/detection.cc
  ops/image/projection.cc
  ops/image/resample.cc
  ops/image/resize.cc
  ops/math/binary.cc
  ops/math/bitwise.cc
  ops/math/complex.cc
  ops/math/einsum.cc
  ops/math/linear_algebra.cc
  ops/math/logic.cc
  ops/math/matmul.cc
  ops/math/reduction.cc
  ops/math/segment.cc
  ops/math/special.cc
  ops/math/unary.cc
  ops/nn/convolution.cc
  ops/nn/data_format.cc
  ops/nn/fake_quantization.cc
  ops/nn/fused.cc
  ops/nn/grappler.cc
  ops/nn/loss.cc
  ops/nn/normalization.cc
  ops/nn/patches.cc
  ops/nn/pooling.cc
  ops/nn/quantization.cc
  ops/nn/recurrent.cc
  ops/nn/window.cc
  ops/parse/bytes.cc
  ops/parse/csv.cc
  ops/parse/example.cc
  ops/parse/example_wire.cc
  ops/parse/features.cc
  ops/ragged/ragged.cc
  ops/ragged/ragged_tensor.cc
  ops/ragged/variant.cc
  ops/random/philox.cc
  ops/random/random.cc
  ops/signal/audio.cc
  ops/signal/fourier.cc
  ops/state/dense_table.cc
  ops/state/elements.cc
  ops/state/hash_table.cc
  ops/state/lookup.cc
  ops/state/lookup_table.cc
  ops/state/tensor_array.cc
  ops/state/tensor_list.cc
  ops/state/variable.cc
  ops/text/hash.cc
  ops/text/number.cc
  ops/text/regex.cc
  ops/text/split.cc
  ops/text/string.cc
  ops/text/unicode.cc
  passes/bind_resources.cc
  passes/change_layout.cc
  passes/deduce.cc
  passes/flip_layout.cc
  passes/guards.cc
  passes/infer.cc
  passes/loops.cc
  passes/pick_kernels.cc
  passes/pipeline.cc
  passes/place.cc
  passes/print.cc
  passes/program.cc
  passes/prune.cc
  passes/shapes.cc
  passes/simplify.cc
  passes/sink_transposes.cc
  passes/verify.cc
  passes/fuse/activations.cc
  passes/fuse/attention.cc
  passes/fuse/bags.cc
  passes/fuse/channel_affine.cc
  passes/fuse/convolutions.cc
  passes/fuse/list_products.cc
  passes/fuse/projections.cc
  passes/fuse/rewriter.cc
  passes/fuse/rows.cc
  passes/fuse/strided_view.cc
  lower/lower.cc
  lower/numerics.cc
  lower/site.cc
  lower/value.cc
  lower/windows.cc
  lower/writer.cc
  lower/onnx/attention.cc
  lower/onnx/control_flow.cc
  lower/onnx/convolutions.cc
  lower/onnx/elementwise.cc
  lower/onnx/generators.cc
  lower/onnx/indexing.cc
  lower/onnx/normalization.cc
  lower/onnx/ops.cc
  lower/onnx/products.cc
  lower/onnx/quantization.cc
  lower/onnx/recurrent.cc
  lower/onnx/reductions.cc
  lower/onnx/regions.cc
  lower/onnx/resize.cc
  lower/onnx/runtime_ops.cc
  lower/onnx/sampling.cc
  lower/onnx/shapes.cc
  lower/onnx/signal.cc
  lower/onnx/text.cc
  lower/onnx/translate.cc
  lower/tflite/activations.cc
  lower/tflite/arithmetic.cc
  lower/tflite/arrays.cc
  lower/tflite/constants.cc
  lower/tflite/eight_bits.cc
  lower/tflite/images.cc
  lower/tflite/layers.cc
  lower/tflite/quantization.cc
  lower/tflite/recurrent.cc
  lower/tflite/reductions.cc
  lower/tflite/softmax.cc
  lower/tflite/translate.cc
  exec/arena.cc
  exec/dry_run.cc
  exec/frame.cc
  exec/freeze.cc
  exec/plan.cc
  exec/restore.cc
  exec/session.cc
  exec/signature_feeds.cc
  exec/stepper.cc
  exec/subroutine.cc
  exec/tables.cc
  inputs/feed_uses.cc
  inputs/generator.cc
  inputs/given.cc
  inputs/meaning.cc
  inputs/readers.cc
  inputs/size_finder.cc
  inputs/strings.cc
  divergence/assess.cc
  divergence/causes.cc
  divergence/compare_runs.cc
  divergence/coverage.cc
  divergence/evidence.cc
  divergence/experiment.cc
  divergence/explain.cc
  divergence/gates.cc
  divergence/landmarks.cc
  divergence/listed_ends.cc
  divergence/measure.cc
  divergence/pairing.cc
  divergence/recipes.cc
  divergence/recording.cc
  divergence/repro.cc
  divergence/sensitivity.cc
  divergence/signatures.cc
  divergence/terminals.cc
  divergence/trace.cc
  divergence/traced_run.cc
  divergence/trials.cc
  divergence/walker.cc
  divergence/align/align.cc
  divergence/align/excerpt.cc
  divergence/align/findings.cc
  divergence/align/hints.cc
  divergence/align/likeness.cc
  divergence/align/recorded.cc
  divergence/align/replay.cc
  divergence/align/tie.cc)
foreach(folder divergence inputs lower lower_onnx lower_tflite)
  graphkit_optimize_lightly(graphkit_executor ${folder})
endforeach()
target_precompile_headers(graphkit_executor PRIVATE <google/protobuf/message.h>
                          <google/protobuf/map_field.h>)
target_link_libraries(graphkit_executor PUBLIC graphkit::model graphkit::cpu
  PRIVATE absl::str_format PkgConfig::re2)

graphkit_library(runtime
  builder/call_op.cc
  builder/control_flow.cc
  builder/expr.cc
  builder/function.cc
  builder/graph_builder.cc
  builder/input.cc
  builder/layout_ops.cc
  builder/op_functions.cc
  builder/scopes.cc
  builder/variable.cc
  builder/draft/control_flow_v1.cc
  builder/draft/draft.cc
  builder/draft/prune.cc
  builder/draft/trace.cc
  builder/transfer/export.cc
  builder/transfer/import.cc
  builder/transfer/import_state.cc
  builder/transfer/save_variables.cc
  builder/transfer/signatures.cc)
target_link_libraries(graphkit_runtime PUBLIC graphkit::executor)

graphkit_test(graph_test graphkit::runtime nlohmann_json::nlohmann_json Snappy::snappy)
graphkit_test_uses_openmp(exec/host_process_test.cc)
if(GRAPHKIT_BUILD_TESTS)
  # On its own, since it is all that ThreadSanitizer needs built.
  graphkit_test_program(threads_test exec/threads_test.cc)
endif()
