#pragma once

#include "graphkit/proto/graph.pb.h"

// Turns each AddV2 of a MatMul and a constant vector with more than one element into a BiasAdd.
graphkit::proto::GraphDef FuseBias(graphkit::proto::GraphDef graph);
