#include "soft/process.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <csignal>
#include <cstring>
#include <system_error>

#include "soft/local_socket.hpp"

namespace sluice::soft {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t kMaxProcesses = (1U << (24 - kQpIndexBits)) - 1;
// While there is traffic the thread looks this often, so that no post has to wake it.
constexpr Duration kNap = 2ms;
constexpr Duration kLongestSleep = 1h;
// MADV_POPULATE_READ and MADV_POPULATE_WRITE, which the headers of glibc 2.28 lack.
constexpr int kPopulateRead = 22;
constexpr int kPopulateWrite = 23;

std::mutex creation;
std::atomic<Process*> current = nullptr;
Process* abandoned = nullptr;
thread_local Host* shown = nullptr;

std::string name_of(std::uint32_t number) { return "process." + std::to_string(number); }
std::size_t size_class(std::size_t bytes) {
  return std::bit_ceil(std::max<std::size_t>(bytes, 64));
}

class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

Host& current_host() { return shown != nullptr ? *shown : Process::instance().host(); }
void show_host(Host* simulated) { shown = simulated; }

Host* existing_host() {
  Process* const process = Process::existing();
  return shown != nullptr || process == nullptr ? shown : &process->host();
}

Process* Process::existing() { return current; }

Process& Process::instance() {
  [[maybe_unused]] static const int hooked =
      pthread_atfork([] { creation.lock(); }, [] { creation.unlock(); }, abandon_in_child);
  const std::scoped_lock lock(creation);
  if (current == nullptr) current = new Process;
  return *current;
}

void Process::abandon_in_child() {
  if (Process* const inherited = current.exchange(nullptr)) {
    inherited->file_ = {};
    inherited->name_ = {};
    inherited->ancestor_ = std::exchange(abandoned, inherited);
  }
  creation.unlock();
}

Process::Process() {
  claim_number();
  // Under Yama only ancestors could otherwise write here. Other users still cannot.
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
}

void Process::claim_number() {
  for (std::uint32_t tried = 0; tried < kMaxProcesses; ++tried) {
    number_ = (static_cast<std::uint32_t>(getpid()) + tried) % kMaxProcesses + 1;
    const int code = errno_value([&] { name_ = claim_name(name_of(number_)); });
    if (code == EADDRINUSE) continue;
    require(code == 0, code);
    if (listen(name_.get(), SOMAXCONN) != 0) throw Failure{errno};
    return;
  }
  complain("more than " + std::to_string(kMaxProcesses) + " processes use the adapter");
  throw Failure{EBUSY};
}

Offset Process::allocate(std::size_t bytes) {
  const std::size_t size = size_class(bytes);
  if (auto& spare = free_blocks_[size]; !spare.empty()) {
    const Offset offset = spare.back();
    spare.pop_back();
    std::memset(base().at<void>(offset), 0, bytes);
    return offset;
  }
  require(size <= Segment::kBytes - unused_, ENOMEM);
  return std::exchange(unused_, unused_ + size);
}

void Process::release(Offset offset, std::size_t bytes) {
  free_blocks_[size_class(bytes)].push_back(offset);
}

void Process::attach() {
  const std::scoped_lock lock(lifecycle_);
  if (contexts_ == 0) {
    const SignalsBlocked blocked;
    try {
      thread_ = std::thread([this] { serve(); });
    } catch (const std::system_error& error) {
      throw Failure{error.code().value()};
    }
    serving_.wait(false);
  }
  ++contexts_;
}

void Process::detach() {
  const std::scoped_lock lock(lifecycle_);
  if (--contexts_ > 0) return;
  serving_ = false;
  ring(true);
  thread_.join();
}

std::shared_ptr<Peer> Process::find(const Path& path) {
  const std::uint32_t number = path.remote_qp >> kQpIndexBits;
  if (number == number_) return segment_;
  std::shared_ptr<Segment> peer = peers_[number].lock();
  if (peer && peer->alive()) return peer;
  peer.reset();
  std::erase_if(peers_, [](const auto& entry) { return entry.second.expired(); });
  errno_value([&] {
    const pid_t owner = process_behind(call_name(name_of(number)));
    peers_[number] = peer = std::make_shared<Segment>(Segment::open_file(owner), owner);
    peer->note_call();
  });
  return peer;
}

Time Process::now() const { return std::chrono::steady_clock::now().time_since_epoch(); }

bool Process::pin(Range pages, bool writable) {
  static const bool can_populate = madvise(nullptr, 0, kPopulateRead) == 0;
  static const auto page_bytes = static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
  const std::uint64_t start = pages.start / page_bytes * page_bytes;
  const int populate = writable ? kPopulateWrite : kPopulateRead;
  return madvise(pointer_to(start), pages.end() - start, can_populate ? populate : MADV_NORMAL) ==
         0;
}

void Process::note_unmapped(Range range) {
  const std::scoped_lock lock(host_);
  host_.note_unmapped(range);
}

void Process::serve() {
  const Inside inside;
  pthread_setname_np(pthread_self(), "sluice-soft");
  segment_->live_with_this_thread();
  serving_ = true;
  serving_.notify_one();

  for (std::uint64_t seen = 0; serving_;) {
    segment_->announce(Segment::Rest::awake);
    while (host_.is_wanted()) std::this_thread::sleep_for(50us);  // Callers come first.
    std::unique_lock lock(host_);
    host_.progress();
    const bool busy = std::exchange(seen, host_.activity()) != host_.activity();
    const Duration pause = std::min(host_.next_due() - now(), busy ? kNap : kLongestSleep);
    if (pause <= 0s) continue;
    const auto rest = busy ? Segment::Rest::napping : Segment::Rest::asleep;
    segment_->announce(rest);
    lock.unlock();
    dismiss_callers();
    if (serving_ && !board().news.any()) segment_->rest(rest, pause);
  }
}

// Peers connect only to learn who holds the name.
void Process::dismiss_callers() {
  if (!segment_->take_calls()) return;
  for (int fd = 0; (fd = accept4(name_.get(), nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) close(fd);
}

}  // namespace sluice::soft
