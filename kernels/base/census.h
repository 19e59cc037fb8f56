#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

namespace graphkit {

// While one exists, it learns of each tensor, graph, model and session that any thread makes, and
// can tell which of them are still alive. It is how tests find leaks. Thread-safe.
class Census {
 public:
  Census();
  Census(const Census&) = delete;
  Census& operator=(const Census&) = delete;
  ~Census();

  // Their descriptions, in the order of their making.
  std::vector<std::string> Survivors() const;

  // For whatever makes such an object. `describe` is called only if a census is being taken.
  template <typename T, typename Describe>
  static void Count(const std::shared_ptr<T>& object, Describe describe) {
    if (any_.load(std::memory_order_relaxed)) [[unlikely]]
      Add(object, describe());
  }

 private:
  struct Entry {
    std::weak_ptr<const void> object;
    std::string description;
  };
  static void Add(const std::weak_ptr<const void>& object, const std::string& description);

  static inline std::atomic<bool> any_ = false;
  std::vector<Entry> entries_;
};

}  // namespace graphkit
