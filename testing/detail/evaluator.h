// The state behind a ModeScope. Not a public header.
#pragma once

#include <map>
#include <optional>

#include "graphkit/graph/builder/draft/context.h"
#include "graphkit/testing/evaluate.h"

namespace graphkit::test::internal {

class Evaluator {
 public:
  using Draft = graphkit::internal::Draft;
  using Results = absl::StatusOr<std::vector<Tensor>>;

  // Is current, and has its mode's context open, for as long as it lives.
  explicit Evaluator(const RunSettings& settings);
  Evaluator(const Evaluator&) = delete;
  Evaluator& operator=(const Evaluator&) = delete;
  ~Evaluator();

  static Evaluator& Current();

  const RunSettings& settings() const { return settings_; }
  const std::map<std::string, Tensor>& intermediates() const { return intermediates_; }
  // Whether it is that of graph mode.
  bool IsGraph(const Draft& draft) const { return function_ == nullptr && &draft == graph_.get(); }

  void Configure(const SessionOptions& options);
  Expr Feed(const Tensor& value, const Shape& declared);
  Results Evaluate(const Exprs& fetches, const ExprFeeds& feeds);
  Results EvaluateUnlessRepeated(const Exprs& fetches);
  absl::Status RunPendingEffects();
  // Of the graph as it is now, with the state that earlier runs left.
  absl::StatusOr<Session> GraphSession();

 private:
  using NodeFeeds = std::map<Endpoint, Tensor>;
  struct Answer {
    std::weak_ptr<Draft> draft;
    std::vector<Endpoint> fetches;
    Results results;
  };

  // Stands outside all scopes.
  Evaluator();

  Results EvaluateNodes(const Draft& draft, const std::vector<Endpoint>& fetches,
                        const NodeFeeds& feeds);
  Results CallFunction(const std::vector<Endpoint>& fetches, const NodeFeeds& feeds);
  void DropFailingEffects();
  Feeds Named(const Draft& graph, const NodeFeeds& feeds) const;
  Results RunAfresh(const Draft& graph, const std::vector<Endpoint>& fetches, const Feeds& feeds);
  Results Run(const Model& model, const Session& session, const Draft& graph,
              const std::vector<Endpoint>& fetches, const Feeds& feeds);

  RunSettings settings_;
  Evaluator* previous_ = nullptr;
  // By mode there is `eager_`, or `graph_`, or `function_` with `graph_` around it.
  std::shared_ptr<graphkit::internal::EagerState> eager_;
  std::shared_ptr<Draft> graph_;
  std::shared_ptr<Draft> function_;
  std::optional<graphkit::internal::Scope> outer_scope_;
  std::optional<graphkit::internal::Scope> function_scope_;

  NodeFeeds fed_;  // What Feed() was given, by placeholder.
  std::optional<Model> model_;
  std::optional<Session> session_;
  size_t initialized_variables_ = 0;
  NodeId last_effect_run_ = kNoNode;
  std::optional<Answer> last_answer_;
  std::map<std::string, Tensor> intermediates_;
};

}  // namespace graphkit::test::internal
