#include "test/connect/verbs_tap.hpp"

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <infiniband/verbs.h>
#include <pthread.h>
#include <rdma/rdma_cma.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

namespace sluice::api_test {
namespace {

using PostSend = decltype(ibv_context_ops::post_send);

struct Life {
  int lifetime;
  int posted = 0;
  bool initialised = false;  // Until then it cannot be put in error.
};

struct Tap {
  std::mutex mutex;
  std::map<ibv_qp*, Life> queue_pairs;
  std::map<ibv_context*, PostSend> providers;
  std::deque<int> plan;
  int usual_lifetime = INT_MAX;
  std::size_t ended = 0;
  std::string cm_request;
  std::atomic<std::size_t> cm_answers = 0;
  std::atomic<std::size_t> cm_requests = 0;
  std::map<Milestone, std::function<void()>> actions;
  std::atomic<std::optional<std::uint8_t>> ack_timeout{std::nullopt};
};

// Never destroyed, since the library's threads may outlive main().
Tap& tap() {
  static Tap* const made = std::make_unique<Tap>().release();
  return *made;
}

// Before the library's own handlers are registered, so that this lock is taken after its locks.
[[gnu::constructor]] void guard_forks() {
  const auto unlock = [] { tap().mutex.unlock(); };
  pthread_atfork([] { tap().mutex.lock(); }, unlock, unlock);
}

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define UNTAPPED(name) reinterpret_cast<decltype(&name)>(dlsym(RTLD_NEXT, #name))

void put_in_error(ibv_qp* queue_pair) {
  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_ERR;
  EXPECT_EQ(UNTAPPED(ibv_modify_qp)(queue_pair, &attributes, IBV_QP_STATE), 0);
}

void end_if_due(ibv_qp* queue_pair, Life& life) {
  if (life.posted < life.lifetime) return;
  life.lifetime = INT_MAX;
  ++tap().ended;
  put_in_error(queue_pair);
}

int post_counted(ibv_qp* queue_pair, ibv_send_wr* first, ibv_send_wr** refused) {
  const std::scoped_lock lock{tap().mutex};
  Life& life = tap().queue_pairs.at(queue_pair);
  end_if_due(queue_pair, life);
  const int code = tap().providers.at(queue_pair->context)(queue_pair, first, refused);
  for (const ibv_send_wr* each = first; each != nullptr; each = each->next) ++life.posted;
  end_if_due(queue_pair, life);
  return code;
}

// Only on demand, so that the other tests post as any program does.
void count_posts(ibv_context* context) {
  if (context->ops.post_send == post_counted) return;
  tap().providers[context] = std::exchange(context->ops.post_send, post_counted);
}

void on_created(ibv_qp* queue_pair) {
  const std::scoped_lock lock{tap().mutex};
  tap().queue_pairs[queue_pair] = {INT_MAX};
}

void before_reset(ibv_qp* queue_pair) {
  const std::scoped_lock lock{tap().mutex};
  tap().queue_pairs.at(queue_pair).initialised = false;
}

// Not at its creation, since some are made only to be passed over.
void on_initialised(ibv_qp* queue_pair) {
  const std::scoped_lock lock{tap().mutex};
  Life& life = tap().queue_pairs.at(queue_pair);
  if (std::exchange(life.initialised, true)) return;
  life.lifetime = tap().usual_lifetime;
  if (!tap().plan.empty()) {
    life.lifetime = tap().plan.front();
    tap().plan.pop_front();
  }
  if (life.lifetime != INT_MAX) count_posts(queue_pair->context);
  if (life.lifetime == kStillborn) end_if_due(queue_pair, life);
}

void on_reached(Milestone milestone) {
  std::unique_lock lock{tap().mutex};
  const auto action = std::exchange(tap().actions[milestone], nullptr);
  lock.unlock();
  if (action) action();
}

void on_destroying(ibv_qp* queue_pair) {
  const std::scoped_lock lock{tap().mutex};
  tap().queue_pairs.erase(queue_pair);
}

void on_requesting(const rdma_conn_param& parameters) {
  const std::scoped_lock lock{tap().mutex};
  ++tap().cm_requests;
  tap().cm_request.assign(static_cast<const char*>(parameters.private_data),
                          parameters.private_data_len);
}

}  // namespace

std::size_t live_queue_pairs() {
  const std::scoped_lock lock{tap().mutex};
  return tap().queue_pairs.size();
}

void break_queue_pairs() {
  const std::scoped_lock lock{tap().mutex};
  for (const auto& [queue_pair, life] : tap().queue_pairs) {
    if (life.initialised) put_in_error(queue_pair);
  }
}

bool shrink_completion_queues() {
  const std::scoped_lock lock{tap().mutex};
  return std::ranges::all_of(tap().queue_pairs, [](const auto& entry) {
    return ibv_resize_cq(entry.first->recv_cq, 1) == 0;
  });
}

void set_ack_timeout(std::optional<std::uint8_t> exponent) { tap().ack_timeout = exponent; }

void plan_lifetimes(const std::vector<int>& work_requests) {
  const std::scoped_lock lock{tap().mutex};
  tap().plan.assign(work_requests.begin(), work_requests.end());
}

void limit_lifetimes(int work_requests) {
  const std::scoped_lock lock{tap().mutex};
  tap().usual_lifetime = work_requests;
}

std::size_t lifetimes_ended() {
  const std::scoped_lock lock{tap().mutex};
  return tap().ended;
}

std::string latest_cm_request() {
  const std::scoped_lock lock{tap().mutex};
  return tap().cm_request;
}

std::size_t cm_requests() { return tap().cm_requests; }
std::size_t cm_answers() { return tap().cm_answers; }

void when_next(Milestone milestone, std::function<void()> action) {
  const std::scoped_lock lock{tap().mutex};
  tap().actions[milestone] = std::move(action);
}

}  // namespace sluice::api_test

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

[[gnu::visibility("default")]] ibv_device** ibv_get_device_list(int* count) {
  sluice::api_test::on_reached(sluice::api_test::Milestone::listed);
  return UNTAPPED(ibv_get_device_list)(count);
}

[[gnu::visibility("default")]] ibv_qp* ibv_create_qp(ibv_pd* domain, ibv_qp_init_attr* attributes) {
  ibv_qp* const made = UNTAPPED(ibv_create_qp)(domain, attributes);
  if (made != nullptr) sluice::api_test::on_created(made);
  sluice::api_test::on_reached(sluice::api_test::Milestone::created);
  return made;
}

[[gnu::visibility("default")]] int ibv_modify_qp(ibv_qp* queue_pair, ibv_qp_attr* attributes,
                                                 int mask) {
  attributes->timeout = sluice::api_test::tap().ack_timeout.load().value_or(attributes->timeout);
  if (attributes->qp_state == IBV_QPS_RESET) sluice::api_test::before_reset(queue_pair);
  const int code = UNTAPPED(ibv_modify_qp)(queue_pair, attributes, mask);
  if (code == 0 && attributes->qp_state == IBV_QPS_INIT) {
    sluice::api_test::on_initialised(queue_pair);
    sluice::api_test::on_reached(sluice::api_test::Milestone::initialised);
  }
  if (code == 0 && attributes->qp_state == IBV_QPS_RTS)
    sluice::api_test::on_reached(sluice::api_test::Milestone::connected);
  if (code == 0 && attributes->qp_state == IBV_QPS_ERR)
    sluice::api_test::on_reached(sluice::api_test::Milestone::stopped);
  return code;
}

[[gnu::visibility("default")]] int ibv_destroy_qp(ibv_qp* queue_pair) {
  sluice::api_test::on_destroying(queue_pair);
  const int code = UNTAPPED(ibv_destroy_qp)(queue_pair);
  sluice::api_test::on_reached(sluice::api_test::Milestone::destroyed);
  return code;
}

[[gnu::visibility("default")]] int rdma_connect(rdma_cm_id* id, rdma_conn_param* parameters) {
  if (parameters != nullptr) sluice::api_test::on_requesting(*parameters);
  return UNTAPPED(rdma_connect)(id, parameters);
}

[[gnu::visibility("default")]] int rdma_accept(rdma_cm_id* id, rdma_conn_param* parameters) {
  ++sluice::api_test::tap().cm_answers;
  return UNTAPPED(rdma_accept)(id, parameters);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
