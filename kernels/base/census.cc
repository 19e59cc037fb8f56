#include "graphkit/kernels/base/census.h"

#include <mutex>

namespace graphkit {
namespace {

std::mutex mutex;

std::vector<Census*>& Open() {
  static auto& open = *new std::vector<Census*>;
  return open;
}

}  // namespace

Census::Census() {
  const std::lock_guard lock(mutex);
  Open().push_back(this);
  any_ = true;
}

Census::~Census() {
  const std::lock_guard lock(mutex);
  std::erase(Open(), this);
  any_ = !Open().empty();
}

std::vector<std::string> Census::Survivors() const {
  const std::lock_guard lock(mutex);
  std::vector<std::string> survivors;
  for (const Entry& entry : entries_) {
    if (!entry.object.expired()) survivors.push_back(entry.description);
  }
  return survivors;
}

void Census::Add(const std::weak_ptr<const void>& object, const std::string& description) {
  const std::lock_guard lock(mutex);
  for (Census* census : Open()) {
    std::vector<Entry>& entries = census->entries_;
    if (entries.size() == entries.capacity()) {
      std::erase_if(entries, [](const Entry& entry) { return entry.object.expired(); });
      entries.reserve(2 * entries.size());
    }
    entries.push_back({.object = object, .description = description});
  }
}

}  // namespace graphkit
