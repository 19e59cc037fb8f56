#include "graphkit/kernels/base/fixed_team.h"

#include <omp.h>

namespace graphkit {

FixedTeamScope::FixedTeamScope(int size)
    : previous_size_(omp_get_max_threads()), was_dynamic_(omp_get_dynamic()) {
  omp_set_num_threads(size);
  omp_set_dynamic(0);
}

FixedTeamScope::~FixedTeamScope() {
  omp_set_dynamic(was_dynamic_);
  omp_set_num_threads(previous_size_);
}

}  // namespace graphkit
