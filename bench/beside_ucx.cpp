// Races BMI's latency against UCX's in turns. As separate programs they are too far apart in time,
// and ucx_perftest's clock is too coarse, to tell a hundredth.
#include <ucp/api/ucp.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <string_view>

#include "bench/turns.hpp"

namespace sluice::bench {
namespace {

void check_ucx(ucs_status_t status, const char* what) {
  if (status != UCS_OK) throw cli::Failure(fmt::format("{}: {}", what, ucs_status_string(status)));
}

void check_request(const void* request, const char* what) {
  if (UCS_PTR_IS_ERR(request)) check_ucx(UCS_PTR_STATUS(request), what);
  if (request == nullptr) throw cli::Failure(fmt::format("{} gave no request", what));
}

// Tagged messages, with one receive posted while each send is on its way.
class Ucx {
 public:
  Ucx(const soft::test::Partner& other, Role role, ucs_thread_mode_t threads) : role_{role} {
    open(threads);
    connect(other);
    latency();  // UCX connects during the first messages.
  }

  double latency() {
    std::vector<cli::Duration> round_trips(kRoundTrips);
    const bool client = role_ == Role::client;
    if (client) send();
    receive();
    Clock::time_point start = Clock::now();
    for (cli::Duration& round_trip : round_trips) {
      while (!received_) ucp_worker_progress(worker_.get());
      check_ucx(*received_, "a receive");
      const bool last = &round_trip == &round_trips.back();
      if (!client || !last) send();
      if (!last) receive();
      if (!client) continue;
      const Clock::time_point end = Clock::now();
      round_trip = end - std::exchange(start, end);
    }
    return latency_us(std::move(round_trips));
  }

 private:
  using Address = std::array<std::byte, 4096>;
  static constexpr ucp_tag_t kTag = 1;

  void open(ucs_thread_mode_t threads) {
    ucp_params_t features{};
    features.field_mask = UCP_PARAM_FIELD_FEATURES;
    features.features = UCP_FEATURE_TAG;
    ucp_context_h context = nullptr;
    check_ucx(ucp_init(&features, nullptr, &context), "ucp_init");
    context_.reset(context);

    ucp_worker_params_t mode{};
    mode.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
    mode.thread_mode = threads;
    ucp_worker_h worker = nullptr;
    check_ucx(ucp_worker_create(context, &mode, &worker), "ucp_worker_create");
    worker_.reset(worker);

    // A UCX that was built without threads grants less than was asked, and still succeeds.
    ucp_worker_attr_t granted{};
    granted.field_mask = UCP_WORKER_ATTR_FIELD_THREAD_MODE;
    check_ucx(ucp_worker_query(worker, &granted), "ucp_worker_query");
    if (granted.thread_mode != threads) throw cli::Failure("this UCX was built without threads");
  }

  void connect(const soft::test::Partner& other) {
    ucp_address_t* own = nullptr;
    std::size_t bytes = 0;
    Address address{};
    check_ucx(ucp_worker_get_address(worker_.get(), &own, &bytes), "ucp_worker_get_address");
    if (bytes > address.size()) throw cli::Failure("UCX's address is too long");
    std::memcpy(address.data(), own, bytes);
    ucp_worker_release_address(worker_.get(), own);
    other.tell(address);
    address = other.hear<Address>();

    ucp_ep_params_t remote{};
    remote.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS;
    remote.address = reinterpret_cast<ucp_address_t*>(address.data());
    check_ucx(ucp_ep_create(worker_.get(), &remote, &endpoint_), "ucp_ep_create");
  }

  void send() {
    void* const request = ucp_tag_send_nbx(endpoint_, out_.data(), out_.size(), kTag, &plain_);
    if (request == nullptr) return;
    check_request(request, "ucp_tag_send_nbx");
    ucs_status_t status{};
    while ((status = ucp_request_check_status(request)) == UCS_INPROGRESS) {
      ucp_worker_progress(worker_.get());
    }
    ucp_request_free(request);
    check_ucx(status, "a send");
  }

  void receive() {
    received_.reset();
    void* const request =
        ucp_tag_recv_nbx(worker_.get(), in_.data(), in_.size(), kTag, ~ucp_tag_t{}, &calling_back_);
    check_request(request, "ucp_tag_recv_nbx");
  }

  static ucp_request_param_t calling_back(Ucx& self) {
    ucp_request_param_t how{};
    how.op_attr_mask =
        UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FLAG_NO_IMM_CMPL;
    how.user_data = &self;
    how.cb.recv = [](void* request, ucs_status_t status, const ucp_tag_recv_info_t*, void* user) {
      static_cast<Ucx*>(user)->received_ = status;
      ucp_request_free(request);
    };
    return how;
  }

  Role role_;
  std::unique_ptr<ucp_context, decltype(&ucp_cleanup)> context_{nullptr, ucp_cleanup};
  std::unique_ptr<ucp_worker, decltype(&ucp_worker_destroy)> worker_{nullptr, ucp_worker_destroy};
  ucp_ep_h endpoint_ = nullptr;  // It ends with the worker.
  ucp_request_param_t plain_{};
  ucp_request_param_t calling_back_ = calling_back(*this);
  std::array<std::byte, kSmallBytes> out_{};
  std::array<std::byte, kSmallBytes> in_{};
  std::optional<ucs_status_t> received_;
};

struct Entrant {
  std::string_view name;
  std::function<double()> latency;
};

void race(const Turns& turns) {
  LeastMethod least;
  least.connect(turns.other());
  Bmi bmi{turns.other(), turns.role(), turns.address()};
  Ucx for_one_thread{turns.other(), turns.role(), UCS_THREAD_MODE_SINGLE};
  Ucx thread_safe{turns.other(), turns.role(), UCS_THREAD_MODE_MULTI};
  auto order = std::to_array<Entrant>({
      {"UCX for one thread", [&] { return for_one_thread.latency(); }},
      {"latency", [&] { return bmi.measure(trial_of(Case::latency), 0); }},
      {"thread-safe UCX", [&] { return thread_safe.latency(); }},
      {"least method", [&] { return bmi.latency_of(least); }},
      {"latency, waiting", [&] { return bmi.measure(trial_of(Case::latency), kIdleMs); }},
  });
  // Both ends draw the same order for each round, so that no place or forerunner favours one.
  std::seed_seq seed(turns.address().begin(), turns.address().end());
  std::mt19937 draws{seed};
  turns.repeat([&] {
    std::ranges::shuffle(order, draws);
    for (const Entrant& entrant : order) turns.take(entrant.name, entrant.latency);
  });
}

}  // namespace
}  // namespace sluice::bench

int main(int count, char** words) try {
  sluice::bench::race(sluice::bench::Turns{{words, static_cast<std::size_t>(count)}});
} catch (const std::exception& thrown) {
  static_cast<void>(std::fprintf(stderr, "beside-ucx: %s\n", thrown.what()));
  return 1;
}
