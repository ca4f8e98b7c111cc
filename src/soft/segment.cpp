#include "soft/segment.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <csignal>
#include <string>
#include <thread>

namespace sluice::soft {
namespace {

constexpr const char* kFileName = "sluice-soft";
constexpr std::string_view kLinkPrefix = "/memfd:sluice-soft ";

std::uint64_t calling_thread(pid_t process) {
  thread_local std::uint64_t cached = 0;
  const auto high = static_cast<std::uint64_t>(process);
  if (cached >> 32 != high) cached = high << 32 | static_cast<std::uint64_t>(syscall(SYS_gettid));
  return cached;
}

enum class Motion : std::uint8_t { running, stopped, gone };

Motion motion_of(std::uint64_t thread) {
  const auto pid = static_cast<pid_t>(thread >> 32);
  const auto tid = static_cast<pid_t>(thread & 0xffffffff);
  if (syscall(SYS_tgkill, pid, tid, 0) != 0) return Motion::gone;
  const std::string path =
      "/proc/" + std::to_string(pid) + "/task/" + std::to_string(tid) + "/stat";
  std::array<char, 128> text{};
  errno_value([&] {
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    require(read(file.get(), text.data(), text.size() - 1) > 0);
  });
  const std::string_view line(text.data());  // "pid (name) state ..."
  const std::size_t name_end = line.rfind(") ");
  const char state = name_end == std::string_view::npos ? '?' : text.at(name_end + 2);
  if (state == 'T' || state == 't') return Motion::stopped;
  return state == 'Z' || state == 'X' ? Motion::gone : Motion::running;
}

}  // namespace

Descriptor Segment::create_file() {
  Descriptor file(memfd_create(kFileName, MFD_CLOEXEC));
  require(ftruncate(file.get(), kBytes) == 0, ENOMEM);
  return file;
}

Descriptor Segment::open_file(pid_t owner) {
  const std::string path = "/proc/" + std::to_string(owner) + "/fd";
  const auto close_folder = [](DIR* folder) { closedir(folder); };
  const std::unique_ptr<DIR, decltype(close_folder)> folder(opendir(path.c_str()));
  require(folder != nullptr, errno);
  while (const dirent* entry = readdir(folder.get())) {
    std::array<char, 64> link{};
    if (readlinkat(dirfd(folder.get()), entry->d_name, link.data(), link.size() - 1) > 0 &&
        std::string_view(link.data()).starts_with(kLinkPrefix)) {
      return Descriptor(openat(dirfd(folder.get()), entry->d_name, O_RDWR | O_CLOEXEC));
    }
  }
  throw Failure{ENOENT};
}

Segment::Segment(const Descriptor& file, pid_t owner)
    : header_(static_cast<Header*>(
          mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0))),
      owner_(owner) {
  require(header_ != MAP_FAILED, ENOMEM);
  madvise(header_, kBytes, MADV_DONTFORK);
  madvise(header_, kBytes, MADV_DONTDUMP);
}

Segment::~Segment() { munmap(header_, kBytes); }

Offset Segment::first_free_offset() { return sizeof(Header); }

bool Segment::enter(std::uint32_t qp_index) {
  for (gate_ = 0; gate_ < kGates; ++gate_) {
    auto& visitor = header_->visitors.at(gate_);
    std::uint64_t nobody = 0;
    if (visitor == 0 && visitor.compare_exchange_strong(nobody, calling_thread(self_))) {
      header_->gates.at(gate_).qp_index = qp_index;
      return true;
    }
  }
  return false;
}

void Segment::aim(std::span<const iovec> remote) {
  Gate& gate = header_->gates.at(gate_);
  Range hull;
  target_count_ = target_bytes_ = 0;
  for (const iovec& target : remote) {
    gate.targets.at(target_count_++) = target;
    target_bytes_ += target.iov_len;
    hull = hull.hull({address_of(target.iov_base), target.iov_len});
  }
  gate.hull.store(hull);
}

Copied Segment::copy(Direction direction, std::span<const iovec> local) {
  const std::span targets(header_->gates.at(gate_).targets.data(), target_count_);
  const auto call = direction == Direction::to_peer ? process_vm_writev : process_vm_readv;
  const ssize_t copied =
      call(owner_, local.data(), local.size(), targets.data(), targets.size(), 0);
  if (std::cmp_equal(copied, target_bytes_)) return Copied::all;
  const int code = copied < 0 ? errno : EFAULT;
  for (iovec& target : targets) {
    if (std::atomic_ref(target.iov_len) == 0) return Copied::interrupted;
  }
  if (code == ESRCH || !alive()) return Copied::peer_gone;
  if (code == ENOMEM) return Copied::interrupted;
  if (code != EFAULT) {
    complain("the system does not allow process_vm_writev to process " + std::to_string(owner_));
    return Copied::peer_gone;
  }
  return Copied::bad_memory;
}

void Segment::leave() {
  ++header_->gates.at(gate_).visits;
  header_->visitors.at(gate_) = 0;
}

void Segment::ring(bool urgent) {
  const Rest rest = header_->rest;
  if (rest == Rest::awake || (rest == Rest::napping && !urgent)) return;
  // One call both stores and wakes, so that no signal can leave a sleeper marked as awake.
  static_assert(Rest::awake == Rest{0});
  syscall(SYS_futex, &header_->rest, FUTEX_WAKE_OP, 1, 0, &header_->rest,
          FUTEX_OP(FUTEX_OP_SET, 0, FUTEX_OP_CMP_NE, 0));
}

void Segment::note_call() {
  header_->called = true;
  ring(false);
}

void Segment::live_with_this_thread() {
  robust_head_.list.next = &robust_entry_;
  robust_entry_.next = &robust_head_.list;
  robust_head_.futex_offset =
      static_cast<long>(address_of(&header_->life) - address_of(&robust_entry_));
  syscall(SYS_set_robust_list, &robust_head_, sizeof robust_head_);
  header_->life = static_cast<std::uint32_t>(syscall(SYS_gettid));
}

void Segment::rest(Rest announced, Duration at_most) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(at_most);
  const timespec timeout{seconds.count(), (at_most - seconds).count()};
  syscall(SYS_futex, &header_->rest, FUTEX_WAIT, announced, &timeout, nullptr, 0);
}

bool Segment::evict(const auto& concerns) {
  bool all_left = true;
  for (std::size_t index = 0; index < kGates; ++index) {
    const std::uint64_t visitor = header_->visitors.at(index);
    if (visitor == 0) continue;
    const std::uint32_t visit = header_->gates.at(index).visits;
    if (concerns(header_->gates.at(index)) && !await_departure(index, visitor, visit)) {
      all_left = false;
    }
  }
  return all_left;
}

bool Segment::await_departure(std::size_t gate, std::uint64_t visitor, std::uint32_t visit) {
  for (iovec& target : header_->gates.at(gate).targets) std::atomic_ref(target.iov_len) = 0;
  while (header_->visitors.at(gate) == visitor && header_->gates.at(gate).visits == visit) {
    switch (motion_of(visitor)) {
      case Motion::stopped:
        return false;
      case Motion::gone:
        header_->visitors.at(gate).compare_exchange_strong(visitor, 0);
        return true;
      case Motion::running:
        std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
  }
  return true;
}

void Segment::evict_from_memory(Range range) {
  evict([&](const Gate& gate) { return gate.hull.load().overlaps(range); });
}

bool Segment::evict_from_qp(std::uint32_t qp_index) {
  return evict([&](const Gate& gate) { return gate.qp_index == qp_index; });
}

}  // namespace sluice::soft
