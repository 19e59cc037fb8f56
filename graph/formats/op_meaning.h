#pragma once

namespace graphkit {

// What code that serves every format needs to know about an op. An unknown op has none of these.
struct OpMeaning {
  // A caller can feed it, and must if it has no default.
  bool can_be_fed : 1 = false;
  bool must_be_fed : 1 = false;
  bool is_constant : 1 = false;  // Its tensor is the attr `value`.
  bool is_variable : 1 = false;  // It has the attrs `dtype` and `shape`.
  bool is_call : 1 = false;      // It passes its inputs to the function in its attr `f`.
  // Its result is, or stands for, the weights in its first input or in its variable.
  bool forwards_weights : 1 = false;
  bool only_waits : 1 = false;  // It gathers control edges, and has no result.
  bool only_reads : 1 = false;  // It has no effect, even if its signature says that it has state.
  // Its result is its first input; or each result is the input in that place.
  bool is_identity : 1 = false;
  bool is_identity_of_list : 1 = false;
  // For control flow that is made of edges: it sends a value down one of its outputs, or on to the
  // next round of a loop.
  bool is_switch : 1 = false;
  bool is_back_edge : 1 = false;
  bool is_marker : 1 = false;  // A served view made it up, to stand for an output or the like.
};

}  // namespace graphkit
