// Records of comma-separated values.
#include "absl/strings/strip.h"
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/graph/ops/core/strings.h"
#include "graphkit/graph/ops/text/number.h"

namespace graphkit {
namespace {

// Steps through the fields of one record, by RFC 4180.
class CsvFields {
 public:
  CsvFields(absl::string_view record, char delimiter, bool has_quotes)
      : rest_(record), delimiter_(delimiter), has_quotes_(has_quotes) {}

  // Nothing at the end of the record.
  absl::StatusOr<std::optional<std::string>> Next() {
    const bool follows_delimiter = std::exchange(follows_delimiter_, false);
    if (rest_.empty() && follows_delimiter) return "";
    rest_.remove_prefix(std::min(rest_.find_first_not_of("\r\n"), rest_.size()));
    if (rest_.empty()) return std::nullopt;
    GRAPHKIT_ASSIGN_OR_RETURN(std::string field,
                              has_quotes_ && absl::ConsumePrefix(&rest_, "\"") ? Quoted() : Bare());
    follows_delimiter_ = absl::ConsumePrefix(&rest_, {&delimiter_, 1});
    GRAPHKIT_REQUIRE(follows_delimiter_ || rest_.empty(), "something follows the closing quote");
    return field;
  }

 private:
  absl::StatusOr<std::string> Bare() {
    const absl::string_view field = rest_.substr(0, rest_.find(delimiter_));
    GRAPHKIT_REQUIRE(field.find_first_of(has_quotes_ ? "\r\n\"" : "\r\n") == field.npos,
                     "a field that holds a quote or a line break must be in quotes");
    rest_.remove_prefix(field.size());
    return std::string(field);
  }

  absl::StatusOr<std::string> Quoted() {
    for (std::string field;; field += '"') {
      const size_t quote = rest_.find('"');
      GRAPHKIT_REQUIRE(quote != rest_.npos, "a quote is not closed");
      field.append(rest_.data(), quote);
      rest_.remove_prefix(quote + 1);
      if (!absl::ConsumePrefix(&rest_, "\"")) return field;
    }
  }

  absl::string_view rest_;
  char delimiter_;
  bool has_quotes_;
  bool follows_delimiter_ = false;
};

// The inputs after the records are the defaults. A field whose default is empty is required.
absl::StatusOr<Shapes> CsvShape(const ShapeContext& c) {
  GRAPHKIT_REQUIRE(c.attr<std::string>("field_delim").size() == 1,
                   "the delimiter must be one byte");
  const auto& columns = c.attr<Dims>("select_cols");
  GRAPHKIT_REQUIRE(
      columns.empty() || (std::ssize(columns) == c.num_inputs() - 1 && columns[0] >= 0 &&
                          std::ranges::is_sorted(columns, std::less_equal())),
      "select_cols must rise, and have an entry for each default");
  for (int i = 1; i < c.num_inputs(); ++i) {
    GRAPHKIT_REQUIRE(c.shape(i).rank() == 0 || (c.shape(i).rank() == 1 && c.shape(i)[0] <= 1),
                     "a default must have at most one element, not shape ", c.shape(i));
  }
  return Shapes(c.num_inputs() - 1, c.shape(0));
}

absl::Status StoreField(const EvaluateContext& c, std::string field, const Tensor& fallback,
                        const Tensor& out, int64_t row) {
  if (field.empty() || field == c.attr<std::string>("na_value")) {
    GRAPHKIT_REQUIRE(fallback.size() > 0, "it is missing, and has no default");
    CopyRun(fallback, 0, out, row, 1);
    return absl::OkStatus();
  }
  if (out.dtype() != DType::kString) return ParseNumber(field, out, row);
  out.mutable_data<std::string>()[row] = std::move(field);
  return absl::OkStatus();
}

absl::Status ParseRecord(const EvaluateContext& c, int64_t row, const Tensors& outputs) {
  CsvFields fields(c.input(0).data<std::string>()[row], c.attr<std::string>("field_delim")[0],
                   c.attr<bool>("use_quote_delim"));
  const auto& selected = c.attr<Dims>("select_cols");
  int stored = 0;
  for (int64_t column = 0; selected.empty() || stored < std::ssize(selected); ++column) {
    GRAPHKIT_ASSIGN_OR_RETURN(std::optional<std::string> field, fields.Next(), "field ", column);
    if (!field) break;
    if (!selected.empty() && selected[stored] != column) continue;
    if (stored < std::ssize(outputs))
      GRAPHKIT_RETURN_IF_ERROR(
          StoreField(c, *std::move(field), c.input(stored + 1), outputs[stored], row), "field ",
          column);
    ++stored;
  }
  GRAPHKIT_REQUIRE(stored == std::ssize(outputs), "has ", Plural(stored, "field"), ", not ",
                   outputs.size());
  return absl::OkStatus();
}

absl::StatusOr<Tensors> DecodeCsv(const EvaluateContext& c) {
  Tensors outputs;
  for (const Tensor* fallback : c.inputs().subspan(1)) {
    GRAPHKIT_ASSIGN_OR_RETURN(outputs.emplace_back(),
                              Tensor::Allocate(fallback->dtype(), c.shape(0)));
  }
  StringMeter meter;
  for (int64_t row = 0; row < c.input(0).size(); ++row) {
    GRAPHKIT_RETURN_IF_ERROR(AtElement(ParseRecord(c, row, outputs), c.shape(0), row));
    for (const Tensor& out : outputs) {
      if (out.dtype() == DType::kString)
        GRAPHKIT_RETURN_IF_ERROR(meter.Count(std::ssize(out.data<std::string>()[row])));
    }
  }
  return outputs;
}

}  // namespace

std::vector<Op> CsvOps() {
  return {
      With({.name = "DecodeCSV", .shape = CsvShape, .evaluate = DecodeCsv}, OpKind::kDecodeCsv)};
}

}  // namespace graphkit
