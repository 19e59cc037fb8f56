#pragma once

#include <memory>
#include <string>
#include <utility>

#include "absl/strings/string_view.h"

namespace graphkit {

// Read-only bytes, and a share in whatever keeps them alive.
struct Bytes {
  static Bytes Own(std::string content) {
    auto text = std::make_shared<const std::string>(std::move(content));
    return {.view = *text, .owner = text};
  }

  absl::string_view view;
  std::shared_ptr<const void> owner;
};

}  // namespace graphkit
