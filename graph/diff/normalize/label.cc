#include "graphkit/graph/diff/normalize/label.h"

#include <algorithm>
#include <array>

namespace graphkit::diff {

std::string ToString(Noise noise) {
  constexpr std::array kNames = {"",
                                 "binary against text",
                                 "node order",
                                 "tensor encodings",
                                 "default attrs",
                                 "internal attrs",
                                 "versions",
                                 "the producer",
                                 "generated counters",
                                 "the exporting host",
                                 "saving plumbing",
                                 "names",
                                 "devices",
                                 "control edges",
                                 "the chosen attrs",
                                 "the chosen nodes",
                                 "the chosen variables",
                                 "default attrs"};
  static_assert(kNames.size() == static_cast<size_t>(Noise::kImplied) + 1);
  return kNames[static_cast<size_t>(noise)];
}

void Label::Seal() {
  // By value too, because a set of dangling references shares one name.
  std::ranges::sort(properties, {}, [](const Property& p) { return std::pair(p.name, p.digest); });
  family = Digest{.low = static_cast<uint64_t>(kind)}.Then(op);
  content = structure = family;
  for (const Property& property : properties) {
    if (!property.counts()) continue;
    const Digest name = Digest::Of(property.name);
    content = content.Then(name).Then(property.digest);
    structure = structure.Then(name).Then(property.shape_digest);
  }
}

const Property* Label::Find(absl::string_view name) const {
  const auto found = std::ranges::lower_bound(properties, name, std::less{}, &Property::name);
  return found != properties.end() && found->name == name ? &*found : nullptr;
}

Property PlainProperty(absl::string_view name, Property::Type type, absl::string_view value,
                       Noise noise) {
  const Digest digest = Digest::Of(value);
  return {.name = name,
          .type = type,
          .value = value,
          .noise = noise,
          .digest = digest,
          .shape_digest = digest};
}

}  // namespace graphkit::diff
