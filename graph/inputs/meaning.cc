#include "graphkit/graph/inputs/meaning.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/format.h"
#include "graphkit/kernels/text/hash.h"

namespace graphkit::inputs {
namespace {

// NOLINTBEGIN(misc-no-recursion): readers.cc limits how deep parts nest.

void MergeParts(const std::vector<Part>& others, bool is_rival, std::vector<Part>& parts) {
  for (const Part& other : others) {
    const auto same = std::ranges::find_if(parts, [&](const Part& part) {
      return part.key == other.key && part.is_list == other.is_list;
    });
    if (same == parts.end()) {
      parts.push_back(other);
      continue;
    }
    // Within one model an example must suit both. Between two, it need only suit the first.
    if (!is_rival && same->is_repeated)
      std::tie(same->unit, same->is_repeated) = std::pair(other.unit, other.is_repeated);
    same->is_required |= other.is_required && !is_rival;
    same->use.Merge(other.use, is_rival);
  }
}

Meaning Merged(Meaning meaning, const Meaning& other, bool is_rival) {
  meaning.form = std::max(meaning.form, other.form);
  meaning.is_base64 |= other.is_base64;
  meaning.is_printed |= other.is_printed;
  meaning.separators.resize(std::max(meaning.separators.size(), other.separators.size()));
  for (size_t i = 0; i < other.separators.size(); ++i)
    meaning.separators[i].insert(other.separators[i].begin(), other.separators[i].end());
  if (meaning.delimiter.empty()) meaning.delimiter = other.delimiter;
  meaning.missing_marks.insert(other.missing_marks.begin(), other.missing_marks.end());
  MergeParts(other.parts, is_rival, meaning.parts);
  meaning.tables.insert(other.tables.begin(), other.tables.end());
  meaning.buckets.insert(other.buckets.begin(), other.buckets.end());

  std::vector<Meaning::Word> words;
  if (is_rival)
    std::ranges::set_symmetric_difference(meaning.words, other.words, std::back_inserter(words));
  for (Meaning::Word& word : std::exchange(words, {}))
    meaning.disputed.push_back(std::move(word.first));
  std::ranges::set_union(meaning.words, other.words, std::back_inserter(words));
  meaning.words = std::move(words);
  return meaning;
}

void AddEntries(const Tensor& keys, const Tensor& values, std::vector<Meaning::Word>& words) {
  const Dims ids =
      IsInteger(values.dtype()) && values.size() == keys.size() ? ToInts(values) : Dims();
  for (int64_t i = 0; i < keys.size(); ++i) {
    // A value that is no id need only tell whether it has changed.
    const auto digest = [&] {
      return static_cast<int64_t>(
          Fingerprint64(FormatValues(values.Slice(0, i, 1), values.size())));
    };
    words.emplace_back(
        keys.dtype() == DType::kString ? keys.data<std::string>()[i] : FormatElement(keys, i),
        ids.empty() ? digest() : ids[i]);
  }
}

// A number for each bucket, so that a trial can aim at one row of a hashed embedding.
void AddHashed(int64_t buckets, std::vector<Meaning::Word>& words) {
  constexpr int64_t kMostBuckets = 1 << 17;
  if (buckets <= 0 || buckets > kMostBuckets) return;
  std::vector<bool> is_hit(buckets);
  for (int64_t number = 0, missing = buckets; missing > 0; ++number) {
    const absl::AlphaNum text(number);
    const uint64_t bucket = Fingerprint64(text.Piece()) % buckets;
    if (is_hit[bucket]) continue;
    is_hit[bucket] = true;
    words.emplace_back(text.Piece(), bucket);
    --missing;
  }
}

void AddWords(TableReader read, FeedUse& use) {
  if (use.meaning == nullptr) return;
  Meaning meaning = *use.meaning;
  for (const std::string& table : meaning.tables) {
    if (const absl::StatusOr<Tensors> entries = read(table); entries.ok())
      AddEntries((*entries)[0], (*entries)[1], meaning.words);
  }
  for (const int64_t buckets : meaning.buckets) AddHashed(buckets, meaning.words);
  std::ranges::sort(meaning.words);
  for (Part& part : meaning.parts) AddWords(read, part.use);
  use.meaning = std::make_shared<Meaning>(std::move(meaning));
}

}  // namespace

void FeedUse::Merge(const FeedUse& other, bool is_rival) {
  if (other.table_size)
    table_size = std::min(*other.table_size, table_size.value_or(*other.table_size));
  is_index |= other.is_index;
  is_key |= other.is_key;
  if (other.meaning == nullptr || other.meaning == meaning) return;
  meaning = meaning == nullptr
                ? other.meaning
                : std::make_shared<Meaning>(Merged(*meaning, *other.meaning, is_rival));
}

// NOLINTEND(misc-no-recursion)

// Plain integer keys are left to the harder trials, which aim at them.
void LearnWords(DType dtype, TableReader read, FeedUse& use) {
  if (dtype == DType::kString || (use.meaning != nullptr && use.meaning->is_printed))
    AddWords(read, use);
}

}  // namespace graphkit::inputs
