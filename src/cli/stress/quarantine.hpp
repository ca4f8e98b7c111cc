#pragma once

#include <cstddef>
#include <deque>

#include "cli/bmi.hpp"
#include "cli/units.hpp"

namespace sluice::cli::stress {

// Supplies blocks full of guard bytes, and holds on to used ones for a while, to see that nothing
// touches them once their operation has been reported. Throws Failure if something does.
class Quarantine {
 public:
  Quarantine(const Session& session, bmi_buffer_type type) : session_(session), type_(type) {}

  Memory take(std::size_t size);

  // The block must hold nothing but guard bytes again. A late write is likeliest after a failure,
  // so those blocks are watched for longer.
  void admit(Memory block, bool after_failure);

  // Inspects and frees every block.
  void clear();

 private:
  class Ward {
   public:
    Ward(std::size_t most_blocks, std::size_t most_bytes)
        : most_blocks_(most_blocks), most_bytes_(most_bytes) {}

    [[nodiscard]] bool empty() const { return blocks_.empty(); }
    [[nodiscard]] bool crowded() const;
    void admit(Memory block);
    Memory discharge();

   private:
    std::deque<Memory> blocks_;
    std::size_t bytes_ = 0;
    std::size_t most_blocks_;
    std::size_t most_bytes_;
  };

  const Session& session_;
  bmi_buffer_type type_;
  Ward succeeded_{16, 2 * kMiB};
  Ward failed_{64, 8 * kMiB};
};

}  // namespace sluice::cli::stress
