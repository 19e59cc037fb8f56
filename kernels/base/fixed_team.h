#pragma once

namespace graphkit {

// Gives each parallel region that this thread starts exactly `size` threads, until the end of the
// scope, even under OMP_DYNAMIC. `size` must not exceed what ThreadCount() can be here.
class FixedTeamScope {
 public:
  explicit FixedTeamScope(int size);
  FixedTeamScope(const FixedTeamScope&) = delete;
  FixedTeamScope& operator=(const FixedTeamScope&) = delete;
  ~FixedTeamScope();

 private:
  int previous_size_;
  int was_dynamic_;
};

}  // namespace graphkit
