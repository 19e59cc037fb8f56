#pragma once

namespace graphkit {

// The caller's place in its source. It stands in for std::source_location, whose current() GCC 15
// fails to link when it is a default argument within a braced list.
class Location {
 public:
  static constexpr Location current(const char* file_name = __builtin_FILE(),
                                    int line = __builtin_LINE()) {
    Location location;
    location.file_name_ = file_name;
    location.line_ = line;
    return location;
  }

  constexpr const char* file_name() const { return file_name_; }
  constexpr int line() const { return line_; }

 private:
  const char* file_name_ = "";
  int line_ = 0;
};

}  // namespace graphkit
