#include "base/assert.hpp"

#include <atomic>
#include <new>

namespace sluice {
namespace {

class BrokenInvariant final : public std::exception {
 public:
  explicit BrokenInvariant(const char* what) : what_{what} {}
  [[nodiscard]] const char* what() const noexcept override { return what_; }

 private:
  const char* what_;
};

constinit std::atomic<InvariantObserver> invariant_observer = nullptr;

}  // namespace

void observe_invariants(InvariantObserver observer) { invariant_observer = observer; }

void invariant_broken(const char* what) {
  if (const InvariantObserver observer = invariant_observer) observer(what);
  throw BrokenInvariant{what};
}

Failure current_failure() noexcept {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return Failure{Error{Errc::no_memory, "out of memory"}};  // Short enough to need none.
  } catch (const std::exception& thrown) {
    return failure(Errc::io, "internal error: {}", thrown.what());
  }
}

}  // namespace sluice
