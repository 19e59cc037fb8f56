#pragma once

#include <memory>

#include "graphkit/graph/lower/writer.h"

namespace graphkit::lower::onnx {

// `meta` must outlive it.
std::unique_ptr<Translator> NewTranslator(const MetaGraph& meta);

std::vector<std::string> RunnableOps();

}  // namespace graphkit::lower::onnx
