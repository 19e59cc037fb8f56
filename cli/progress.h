// A line on standard error that says what is going on, if that is a terminal and the command has
// been at work for a second.
#pragma once

#include "absl/strings/string_view.h"

namespace graphkit::cli {

// `stage` must be safe to print.
void ShowProgress(absl::string_view stage);
// Erases the line, until the next stage. All that writes to the terminal calls it first.
void HideProgress();

}  // namespace graphkit::cli
