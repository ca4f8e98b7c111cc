#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace sluice::cli {

// A forked process that outlives neither this object nor its parent, however the parent ends.
class Child {
 public:
  struct Ending {
    [[nodiscard]] bool clean() const { return status == 0; }
    [[nodiscard]] bool killed() const;           // by SIGKILL
    [[nodiscard]] std::string describe() const;  // "exited with status 1"

    int status;  // as from wait()
    std::uint64_t peak_resident_bytes;
  };

  // Runs `main` in the child, which exits with its result. The caller must have no other threads.
  explicit Child(const std::function<int()>& main);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  void signal(int number) const;

  std::optional<Ending> poll();
  Ending wait();
  Ending kill();

 private:
  void reap(int wait_options);

  pid_t pid_;
  std::optional<Ending> ending_;
};

}  // namespace sluice::cli
