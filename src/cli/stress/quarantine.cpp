#include "cli/stress/quarantine.hpp"

#include <fmt/format.h>

#include <cstring>
#include <utility>

#include "cli/failure.hpp"
#include "cli/stress/pattern.hpp"

namespace sluice::cli::stress {

Memory Quarantine::take(std::size_t size) {
  while (succeeded_.crowded()) {
    Memory block = succeeded_.discharge();
    if (block.size() >= size && block.size() / 2 <= size) return block;
  }
  Memory block{session_, type_, size};
  std::memset(block.data(), std::to_integer<int>(kGuard), size);
  return block;
}

void Quarantine::admit(Memory block, bool after_failure) {
  (after_failure ? failed_ : succeeded_).admit(std::move(block));
  while (failed_.crowded()) failed_.discharge();
}

void Quarantine::clear() {
  while (!succeeded_.empty()) succeeded_.discharge();
  while (!failed_.empty()) failed_.discharge();
}

bool Quarantine::Ward::crowded() const {
  return blocks_.size() > most_blocks_ || (blocks_.size() > 1 && bytes_ > most_bytes_);
}

void Quarantine::Ward::admit(Memory block) {
  bytes_ += block.size();
  blocks_.push_back(std::move(block));
}

Memory Quarantine::Ward::discharge() {
  Memory block = std::move(blocks_.front());
  blocks_.pop_front();
  bytes_ -= block.size();
  if (const auto touched = first_non_guard({block.data(), block.size()})) {
    throw Failure(
        fmt::format("late write: byte {} of a buffer of {} changed after its operation "
                    "was reported",
                    *touched, block.size()));
  }
  return block;
}

}  // namespace sluice::cli::stress
