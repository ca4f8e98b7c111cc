#pragma once

#include <optional>
#include <thread>
#include <utility>

#include "base/descriptor.hpp"

namespace sluice::host {

// The kernel's requests to pvfs2-client-core, which reads them from /dev/pvfs2-req.
//
// That program has one thread for the kernel and the network. While any operation is open it waits
// in testcontext, and only afterwards looks at the device, so an upcall must end that wait.
//
// The device is watched edge-triggered. The program leaves upcalls unread while all its request
// slots are busy, and must sleep all the same.
class Upcalls {
 public:
  // None in a process that does not have the device open. The calling thread is the one that reads
  // it: it starts the method when it serves a mount.
  static Result<std::optional<Upcalls>> find();

  // False in a threaded build, whose BMI thread is another.
  [[nodiscard]] bool are_read_by_this_thread() const {
    return reader_ == std::this_thread::get_id();
  }

  // Readable when arrived() would be true.
  [[nodiscard]] int descriptor() const { return edges_.number(); }
  // Whether one has come since the last call, and is still unread. It is no cancellation point.
  bool arrived();
  // Once for each testcontext call: whether the program may have more to read of those that came.
  bool may_remain();

 private:
  explicit Upcalls(Descriptor edges) : edges_{std::move(edges)} {}

  Descriptor edges_;
  std::thread::id reader_ = std::this_thread::get_id();
  int turns_to_read_ = 0;
};

}  // namespace sluice::host
