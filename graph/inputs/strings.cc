#include "graphkit/graph/inputs/strings.h"

#include <cmath>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "graphkit/graph/formats/protobuf/wire.h"
#include "graphkit/graph/ops/core/strings.h"
#include "graphkit/graph/ops/parse/example_wire.h"
#include "graphkit/graph/ops/text/number.h"
#include "graphkit/kernels/image/image.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/format.h"

namespace graphkit::inputs {
namespace {

using Form = Meaning::Form;

// Words that few vocabularies have, and that ways of cleaning text treat differently.
constexpr auto kOddWords =
    std::to_array<absl::string_view>({"", "The", "UNKNOWN", "it's", "e-mail", "café", "ÉCOLE",
                                      "Мир", "日本語", "3.14", "<br />", "😀", "a_b"});
constexpr absl::string_view kPunctuation = R"(!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~)";

constexpr int64_t kLongList = 24;

const Meaning& MeaningOf(const FeedUse& use) {
  static const Meaning& none = *new Meaning;
  return use.meaning != nullptr ? *use.meaning : none;
}

// NOLINTBEGIN(misc-no-recursion): no deeper than parts nest.

class StringMaker {
 public:
  explicit StringMaker(const StringRecipe& recipe) : recipe_(recipe), random_(recipe.seed) {}

  // The first of a batch is as long as can be and has all its optional parts, unless it is so short
  // that a harder trial can spare it: a batch may have only one.
  absl::StatusOr<std::string> MakeElement(const Meaning& meaning, bool is_first) {
    return Make(meaning,
                is_first && (!recipe_.is_harder || recipe_.length > kLongList || OneIn(2)));
  }

 private:
  absl::StatusOr<std::string> Make(const Meaning& meaning, bool is_full) {
    GRAPHKIT_ASSIGN_OR_RETURN(std::string text, MakeJoined(meaning, 0, is_full));
    return meaning.is_base64 ? absl::WebSafeBase64Escape(text) : text;
  }

  // What is split a second time is usually a pair, such as a key and a weight.
  absl::StatusOr<std::string> MakeJoined(const Meaning& meaning, size_t level, bool is_full) {
    if (level == meaning.separators.size()) return MakePiece(meaning, is_full);
    const int64_t count = level > 0 ? (Rarely(8) ? 1 + Below(3) : 2)
                          : is_full ? recipe_.length
                                    : Below(recipe_.length + 1);
    std::string text;
    for (int64_t i = 0; i < count; ++i) {
      GRAPHKIT_ASSIGN_OR_RETURN(const std::string piece, MakeJoined(meaning, level + 1, is_full));
      text += i > 0 ? OneOf(meaning.separators[level]) + piece : piece;
    }
    return text;
  }

  int64_t Below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }
  bool OneIn(int64_t count) { return Below(count) == 0; }
  bool Rarely(int64_t count) { return recipe_.is_harder && OneIn(count); }
  const std::string& OneOf(const std::set<std::string>& all) {
    return *std::next(all.begin(), Below(std::ssize(all)));
  }

  absl::StatusOr<std::string> MakePiece(const Meaning& meaning, bool is_full) {
    switch (meaning.form) {
      case Form::kWords:
        return Roughened(MakeWord(meaning), meaning.separators.empty() ? Rarely(3) : OneIn(3));
      case Form::kNumbers:
        return MakeField(meaning.parts.at(0));
      case Form::kCsv:
        return MakeRecord(meaning, is_full);
      case Form::kWav:
        return MakeWav();
      case Form::kExample:
        return MakeExample(meaning, is_full);
      case Form::kOpaque:
        return Invalid(
            "the graph does not tell what its strings must hold; give it with "
            "RunDiffOptions::inputs");
      default:
        return MakeImage(meaning.form);
    }
  }

  std::string MakeWord(const Meaning& meaning) {
    const WordPicker& picker =
        pickers_.try_emplace(&meaning, &meaning, recipe_.rare_rows).first->second;
    if (const std::string* known = picker.Pick(random_)) return *known;
    if (OneIn(2)) return std::string(kOddWords[Below(kOddWords.size())]);
    std::string word(2 + Below(8), ' ');
    for (char& letter : word) letter = static_cast<char>('a' + Below(26));
    return word;
  }

  // As people write, and in the ways that cleaning and cutting text undo.
  std::string Roughened(std::string word, bool is_rough) {
    if (!is_rough || word.empty()) return word;
    const char mark = kPunctuation[Below(kPunctuation.size())];
    switch (Below(12)) {
      case 0:
        return absl::AsciiStrToUpper(word);
      case 1:
        return absl::AsciiStrToLower(word);
      case 2:
        return " " + word;
      case 3:
        return word + (OneIn(2) ? " " : "\t");
      case 4:
        return absl::StrReplaceAll(word, {{" ", ""}});  // The n-gram "c a t" is made of "cat".
      case 5:
        return word.append(OneIn(2) ? 1 : recipe_.length, 's');
      case 6:
        return mark + word;
      case 7:
      case 8:
        return word.replace(0, 1, 1, absl::ascii_toupper(word[0]));
      default:
        return word + mark;
    }
  }

  absl::StatusOr<Tensor> MakeValues(const Part& part, int64_t count, bool is_full) {
    if (part.dtype != DType::kString)
      return recipe_.numbers(part.use, part.dtype, count, random_());
    GRAPHKIT_ASSIGN_OR_RETURN(Tensor values, Tensor::Allocate(DType::kString, {count}));
    for (std::string& value : values.mutable_data<std::string>()) {
      GRAPHKIT_ASSIGN_OR_RETURN(value, Make(MeaningOf(part.use), is_full));
    }
    return values;
  }

  absl::StatusOr<std::string> MakeField(const Part& part) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor value, MakeValues(part, 1, /*is_full=*/false));
    return part.dtype == DType::kString ? value.data<std::string>()[0] : FormatElement(value, 0);
  }

  bool LeavesOut(const Part& part, bool is_full) {
    return !part.is_required && !is_full && OneIn(6);
  }

  // Fields lose whatever would have to be quoted, since not every reader takes quotes.
  absl::StatusOr<std::string> MakeRecord(const Meaning& meaning, bool is_full) {
    const std::string reserved = "\"\r\n" + meaning.delimiter;
    std::vector<std::string> fields;
    for (const Part& part : meaning.parts) {
      std::string& field = fields.emplace_back();
      if (part.dtype == DType::kInvalid) continue;
      if (LeavesOut(part, is_full)) {
        if (recipe_.is_harder) field = OneOf(meaning.missing_marks);
        continue;
      }
      GRAPHKIT_ASSIGN_OR_RETURN(field, MakeField(part));
      std::erase_if(field, [&](char byte) { return reserved.find(byte) != reserved.npos; });
      if (field.empty()) field = "none";
      if (part.dtype == DType::kString && Rarely(10)) field = Cat("\"", field, "\"");
    }
    return absl::StrJoin(fields, meaning.delimiter);
  }

  // Lists in one example are often read side by side, as ids and their weights are, so they have
  // one length. A cross multiplies them, so only one example of a harder trial has long ones.
  absl::StatusOr<std::string> MakeExample(const Meaning& meaning, bool is_full) {
    const int64_t longest =
        is_full && recipe_.is_harder ? recipe_.length : std::min(recipe_.length, kLongList);
    const int64_t length = is_full ? longest : Below(longest + 1);
    std::string example;
    for (const Part& part : meaning.parts) {
      if (!part.is_repeated && !part.is_list && LeavesOut(part, is_full)) continue;
      std::vector<Tensor> steps(part.is_list ? length : 1);
      for (Tensor& step : steps) {
        const int64_t runs = !part.is_repeated ? 1 : part.is_list ? Below(4) : length;
        GRAPHKIT_ASSIGN_OR_RETURN(
            step,
            MakeValues(part, MultiplySizes(runs, part.unit), is_full && runs == 1 && !part.is_list),
            "feature ", Quote(part.key));
      }
      example +=
          part.is_list ? EncodeFeatureList(part.key, steps) : EncodeFeature(part.key, steps[0]);
    }
    return example;
  }

  // Waves with some noise, so that both smooth parts and edges are there.
  uint8_t Shade(double phase) {
    return static_cast<uint8_t>(112 + std::lround(112 * std::sin(phase)) + Below(32));
  }
  double Pace() { return static_cast<double>(Below(1000)) / 2000; }

  absl::StatusOr<std::string> MakeImage(Form form) {
    const int64_t height = 24 + std::min<int64_t>(recipe_.length, 300);
    const int64_t width = height + 7;
    const bool is_jpeg = form == Form::kJpeg || (form == Form::kAnyImage && OneIn(2));
    const int channels = form == Form::kBmp || !Rarely(6) ? 3 : is_jpeg || OneIn(2) ? 1 : 4;
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor pixels,
                              Tensor::Allocate(DType::kUInt8, {height, width, channels}));
    for (int channel = 0; channel < channels; ++channel) {
      const std::array paces = {Pace(), Pace()};
      for (int64_t at = 0; at < height * width; ++at) {
        const auto [y, x] = std::div(at, width);
        pixels.mutable_data<uint8_t>()[channels * at + channel] =
            Shade(paces[0] * static_cast<double>(y) + paces[1] * static_cast<double>(x));
      }
    }
    if (form == Form::kBmp) return image::EncodeBmp(pixels);
    return is_jpeg ? image::EncodeJpeg(pixels) : image::EncodePng(pixels);
  }

  // One second of one channel, with 16 bits.
  std::string MakeWav() {
    constexpr uint32_t kRate = 16'000;
    std::string samples;
    const double pace = Pace();
    for (uint32_t i = 0; i < kRate; ++i)
      samples += Fixed32((Shade(pace * i) - 128) * 128).substr(0, 2);
    const std::string body =
        Cat("WAVEfmt ", Fixed32(16), Fixed32(0x10001), Fixed32(kRate), Fixed32(2 * kRate),
            Fixed32(0x100002), "data", Fixed32(samples.size()), samples);
    return Cat("RIFF", Fixed32(body.size()), body);
  }

  const StringRecipe& recipe_;
  std::mt19937_64 random_;
  std::map<const Meaning*, WordPicker> pickers_;
};

// NOLINTEND(misc-no-recursion)

}  // namespace

WordPicker::WordPicker(const Meaning* meaning, absl::Span<const int64_t> rare_rows)
    : meaning_(meaning) {
  if (meaning == nullptr || rare_rows.empty()) return;
  for (const auto& [word, id] : meaning->words) {
    // Ids are often shifted a little, to make room for padding and for unknown words.
    const auto is_near = [id = id](int64_t row) {
      return id >= std::max<int64_t>(row - 3, 0) && id <= row + 1;
    };
    if (std::ranges::any_of(rare_rows, is_near)) rare_.push_back(&word);
  }
}

const std::string* WordPicker::Pick(std::mt19937_64& random) const {
  if (meaning_ == nullptr || meaning_->words.empty()) return nullptr;
  const auto among = [&](const auto& all) -> const auto& { return all[random() % all.size()]; };
  if (!meaning_->disputed.empty() && random() % 3 == 0) return &among(meaning_->disputed);
  if (!rare_.empty() && random() % 2 == 0) return among(rare_);
  return random() % 8 == 0 ? nullptr : &among(meaning_->words).first;
}

absl::StatusOr<Tensor> MakeUpStrings(const FeedUse& use, const Shape& shape,
                                     const StringRecipe& recipe) {
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor strings, Tensor::Allocate(DType::kString, shape));
  StringMaker maker(recipe);
  for (bool is_first = true; std::string & text : strings.mutable_data<std::string>()) {
    GRAPHKIT_ASSIGN_OR_RETURN(text,
                              maker.MakeElement(MeaningOf(use), std::exchange(is_first, false)));
  }
  return strings;
}

std::string DescribeStrings(const FeedUse& use) {
  constexpr std::array kNames = {"words",      "numbers",    "CSV records", "WAV files",
                                 "BMP images", "PNG images", "JPEG images", "JPEG and PNG images",
                                 "Examples",   "bytes"};
  const Meaning& meaning = MeaningOf(use);
  const bool is_text = meaning.form == Form::kWords;
  return Cat(
      is_text && !meaning.separators.empty() ? "sentences"
                                             : kNames.at(static_cast<size_t>(meaning.form)),
      is_text && !meaning.tables.empty() && !meaning.words.empty() ? " from the vocabulary" : "",
      meaning.is_base64 ? " in base64" : "");
}

Shape LikelyShape(const FeedUse& use) {
  const Form form = MeaningOf(use).form;
  return form >= Form::kWav && form <= Form::kAnyImage ? Shape{} : Shape{Shape::kUnknownDim};
}

Tensor AsBatch(const Tensor& value, const Shape& declared) {
  if (value.dtype() != DType::kString || value.rank() > 1 || !value.IsContiguous() ||
      declared.Admits(value.shape()))
    return value;
  Dims dims = declared.dims();
  int64_t fixed = 1;
  for (const int64_t size : dims) fixed = MultiplySizes(fixed, std::abs(size));
  if (auto* open = std::ranges::find(dims, Shape::kUnknownDim); open != dims.end() && fixed == 1)
    *open = value.size();
  std::ranges::replace(dims, Shape::kUnknownDim, 1);
  const Shape shape(dims);
  return shape.Validate().ok() && shape.num_elements() == value.size() &&
                 (fixed == 1 || std::ranges::count(dims, fixed) == 1)
             ? value.Reshape(shape)
             : value;
}

absl::StatusOr<Tensor> FitStrings(const Tensor& value, const Spec& declared) {
  Tensor batch = AsBatch(value, declared.shape);
  const bool is_float = IsFloat(declared.dtype);
  if (batch.dtype() != DType::kString || (!is_float && !IsInteger(declared.dtype))) return batch;
  GRAPHKIT_ASSIGN_OR_RETURN(
      const Tensor numbers,
      Tensor::Allocate(is_float ? DType::kFloat64 : DType::kInt64, batch.shape()));
  for (int64_t i = 0; const std::string& text : batch.ToVector<std::string>()) {
    GRAPHKIT_RETURN_IF_ERROR(AtElement(ParseNumber(text, numbers, i), batch.shape(), i));
    ++i;
  }
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor narrow, Cast(numbers, declared.dtype));
  GRAPHKIT_REQUIRE(is_float || ToInts(narrow) == ToInts(numbers), "the values do not fit in ",
                   declared.dtype);
  return narrow;
}

}  // namespace graphkit::inputs
