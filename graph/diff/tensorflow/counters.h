// The numbers and random words that an exporting process makes up, and that the next one makes up
// differently. Each function returns nothing if it has nothing to take out.
#pragma once

#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace graphkit::diff {

// "__inference_f_123", "while_body_45", "lstm_<uuid>", "CustomGradient-11553"
std::optional<std::string> StripFunctionName(absl::string_view name);

// "key_value_init11478/LookupTableImportV2", "while_cond_45___redundant_placeholder0"
std::optional<std::string> StripNodeName(absl::string_view name);

// Those, and the tensor id that names a captured argument: "dense_4711".
std::optional<std::string> StripParameterName(absl::string_view name, bool is_resource);

// A table's shared_name: "26", "table_26", "hash_table_<uuid>", "vocabulary_load_3_17"
std::optional<std::string> StripTableName(absl::string_view name);

// The same for a table that is read from a file, whose path is in the name:
// "hash_table_/job/7/vocabulary.txt_-2_-1" becomes "hash_table_vocabulary.txt_-2_-1".
std::optional<std::string> StripTableFolder(absl::string_view name);

// A saver's "_temp_<32 random characters>/part"
std::optional<std::string> StripTempName(absl::string_view text);

// What tf.test.assert_equal_graph_def takes for random. It drops the attrs that hold them.
bool TensorFlowIgnoresString(absl::string_view text);
bool TensorFlowIgnoresTableName(absl::string_view name);

}  // namespace graphkit::diff
