#include "cli/stress/board.hpp"

#include <sys/mman.h>

#include <memory>

#include "cli/failure.hpp"

namespace sluice::cli::stress {

SharedBoard::SharedBoard(std::size_t slots) {
  void* const memory = mmap(nullptr, (slots * sizeof(Slot)) + sizeof(Board), PROT_READ | PROT_WRITE,
                            MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw_errno("cannot map shared memory");
  slots_ = {static_cast<Slot*>(memory), slots};
  std::uninitialized_value_construct(slots_.begin(), slots_.end());
  board_ = new (slots_.data() + slots) Board{};
}

SharedBoard::~SharedBoard() { munmap(slots_.data(), size()); }

}  // namespace sluice::cli::stress
