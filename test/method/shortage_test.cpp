// Every `operator new` of the library fails in turn, from BMI_initialize to BMI_finalize, in real
// processes with their threads. Between arming and disarming the test itself allocates nothing.
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "test/method/fixture.hpp"
#include "test/support/heap_faults.hpp"

namespace sluice::api_test {
namespace {

constexpr std::uint64_t kNone = UINT64_MAX - 1;
constexpr Clock::duration kFamine = 20ms;

test::HeapFaults heap_faults;

enum class Outcome : std::uint8_t { whole, failed_cleanly, wrong_bytes, hung };

struct Verdict {
  Outcome outcome;
  bool met_fault;
  bool cancelled_a_send = false;
  bool missed_a_message = false;  // A receive has got a later one.
};

// One side of one echo. Its buffers are made before any allocation can fail.
class Echo {
 public:
  Echo(int round, std::uint64_t spared, std::uint64_t period)
      : tag_{round},
        failures_before_{heap_faults.failures()},
        parts_{Part{message(0, 1100 * kKiB, {})}, Part{message(1, 3000, {})},
               Part{message(2, 60 * kKiB, {700, 9000})}},
        answers_{Part{message(3, 300 * kKiB, {})}, Part{message(4, 100, {})}} {
    heap_faults.arm(spared, period);
  }

  // A client's whole life.
  Verdict ask(const char* address) {
    const bool begun = persist([] { return BMI_initialize(nullptr, nullptr, 0, nullptr); }) &&
                       persist([&] { return BMI_addr_lookup(&peer_, address, nullptr); }) &&
                       persist([&] { return BMI_open_context(&context_); });
    if (!begun) return conclude(Outcome::hung);
    for (Part& part : answers_) receive(part);
    post(request_, [&] {
      return BMI_post_sendunexpected(&request_.id, peer_, &tag_, sizeof tag_, BMI_EXT_ALLOC, tag_,
                                     &request_, context_, nullptr);
    });
    for (Part& part : parts_) send(part);
    const Outcome outcome = await(nullptr);
    BMI_close_context(context_);
    BMI_finalize();
    return conclude(outcome);
  }

  Verdict answer(bmi_context_id context, const std::atomic<bool>& client_is_done) {
    context_ = context;
    while (peer_ == 0) {
      if (client_is_done) return conclude(Outcome::failed_cleanly);
      take_request();
    }
    for (Part& part : parts_) receive(part);
    for (Part& part : answers_) send(part);
    return conclude(await(&client_is_done));
  }

 private:
  struct Part {
    explicit Part(const Message& described) : message{described}, buffer{described} {}

    Message message;
    Buffer buffer;
    bmi_op_id_t id = 0;
    bool is_sent = false;
  };

  [[nodiscard]] Message message(std::size_t serial, std::size_t bytes, Cut cut) const {
    return {.tag = tag_, .bytes = bytes, .serial = serial, .cut = cut};
  }

  // A heap that has run out comes back after a while.
  bool tick() {
    const Clock::time_point now = Clock::now();
    if (heap_faults.failures() == failures_before_) last_plenty_ = now;
    if (now - last_plenty_ > kFamine) heap_faults.disarm();
    return now < deadline_;
  }

  // A call that is turned away has done nothing, so it can be made again.
  bool persist(auto&& call) {
    while ((returned_ = call()) < 0) {
      if (!tick()) return false;
    }
    return true;
  }

  void post(Part& part, auto&& call) {
    if (!persist(call)) failed_ = true;
    if (returned_ == 0) ++open_;
    if (returned_ != 0) part.id = 0;
  }

  void send(Part& part) {
    part.buffer.write_message();
    part.is_sent = true;
    post(part, [&, &from = part.buffer] {
      return BMI_post_send_list(&part.id, peer_, from.pieces(), from.sizes(), from.count(),
                                static_cast<bmi_size_t>(part.message.bytes), BMI_EXT_ALLOC, tag_,
                                &part, context_, nullptr);
    });
  }

  void receive(Part& part) {
    bmi_size_t actual = 0;
    post(part, [&, &into = part.buffer] {
      return BMI_post_recv_list(&part.id, peer_, into.pieces(), into.sizes(), into.count(),
                                static_cast<bmi_size_t>(part.message.bytes), &actual, BMI_EXT_ALLOC,
                                tag_, &part, context_, nullptr);
    });
  }

  void take_request() {
    BMI_unexpected_info info{};
    int count = 0;
    BMI_testunexpected(1, &count, &info, 1);
    tick();
    if (count == 0) return;
    if (info.tag == tag_) peer_ = info.addr;
    BMI_unexpected_free(info.addr, info.buffer);
  }

  // As OrangeFS does, it gives up the rest of an exchange of which a part has failed.
  Outcome await(const std::atomic<bool>* client_is_done) {
    bool wrong = false;
    while (open_ > 0) {
      if (!tick()) return Outcome::hung;
      if (failed_ || (client_is_done != nullptr && *client_is_done)) cancel_all();
      bmi_op_id_t id = 0;
      bmi_error_code_t error = 0;
      bmi_size_t bytes = 0;
      void* user = nullptr;
      int count = 0;
      BMI_testcontext(1, &id, &count, &error, &bytes, &user, 1, context_);
      if (count == 0) continue;
      Part& part = *static_cast<Part*>(user);
      part.id = 0;
      --open_;
      failed_ = failed_ || error != 0;
      cancelled_a_send_ = cancelled_a_send_ || (error == -BMI_ECANCEL && part.is_sent);
      if (error != 0 || &part == &request_ || part.buffer.holds_message()) continue;
      (is_size_of_another(part, bytes) ? missed_a_message_ : wrong) = true;
      failed_ = true;
    }
    return wrong ? Outcome::wrong_bytes : failed_ ? Outcome::failed_cleanly : Outcome::whole;
  }

  [[nodiscard]] bool is_size_of_another(const Part& part, bmi_size_t bytes) const {
    const auto has_it = [&](const Part& other) {
      return &other != &part && std::cmp_equal(other.message.bytes, bytes);
    };
    return std::ranges::any_of(parts_, has_it) || std::ranges::any_of(answers_, has_it);
  }

  // The last first, so that few messages meet a receive that was meant for another. One that has
  // left already still does, if the send before it is cancelled.
  void cancel_all() {
    for (Part* part : {&answers_[1], &answers_[0], &parts_[2], &parts_[1], &parts_[0], &request_}) {
      if (part->id != 0) BMI_cancel(part->id, context_);
    }
  }

  Verdict conclude(Outcome outcome) {
    heap_faults.disarm();
    return {outcome, heap_faults.failures() != failures_before_, cancelled_a_send_,
            missed_a_message_};
  }

  int tag_;
  std::uint64_t failures_before_;
  std::array<Part, 3> parts_;
  std::array<Part, 2> answers_;
  Part request_{{}};
  BMI_addr_t peer_ = 0;
  bmi_context_id context_ = 0;
  int returned_ = 0;
  int open_ = 0;
  bool failed_ = false;
  bool cancelled_a_send_ = false;
  bool missed_a_message_ = false;
  Clock::time_point last_plenty_ = Clock::now();
  Clock::time_point deadline_ = Clock::now() + 30s;
};

class Shortage : public ApiTest {
 protected:
  enum class Victim : std::uint8_t { client, server };

  // Shared with both processes.
  struct Progress {
    std::atomic<bool> server_is_ready;
    std::atomic<bool> client_is_done;
  };

  ~Shortage() override { munmap(progress_, sizeof *progress_); }

  // Returns the victim's verdict.
  Verdict echo(Pair pair, Victim victim, std::uint64_t spared, std::uint64_t period) {
    const int round = ++rounds_;
    Progress* const progress = new (progress_) Progress{};
    pair.server.begin([=](Node& node) {
      Echo side{round, victim == Victim::server ? spared : kNone, period};
      const test::HeapFaults::Scope scope{&heap_faults};
      progress->server_is_ready = true;
      server_verdict = side.answer(node.context, progress->client_is_done);
    });
    // An earlier client's handshake would escape the faults, and the sweep would end too soon.
    eventually("the server to be ready", [&] { return progress->server_is_ready.load(); });
    const Verdict asked = pair.client.run([=, where = Text{address()}](Node&) {
      Echo side{round, victim == Victim::client ? spared : kNone, period};
      const test::HeapFaults::Scope scope{&heap_faults};
      return side.ask(where.c_str());
    });
    progress->client_is_done = true;
    pair.server.join();
    const Verdict answered = pair.server.run([](Node&) { return server_verdict; });
    for (const Verdict& each : {asked, answered}) {
      EXPECT_NE(each.outcome, Outcome::wrong_bytes) << "allocation " << spared;
      EXPECT_NE(each.outcome, Outcome::hung) << "allocation " << spared;
    }
    EXPECT_LE(asked.missed_a_message, answered.cancelled_a_send) << "allocation " << spared;
    EXPECT_LE(answered.missed_a_message, asked.cancelled_a_send) << "allocation " << spared;
    return {asked.outcome, asked.met_fault || answered.met_fault};
  }

  void fail_each_allocation(Victim victim, std::uint64_t period) {
    // A stock connection has no socket, so only this tells one end that the other has given up.
    const Environment hasty{.options = is_stock() && scheme() == "ib" ? "peer_timeout_ms=100" : ""};
    Process& client = spawn(hasty);
    std::uint64_t spared = 0;
    for (bool met_fault = true; met_fault && !HasFailure(); spared += scaled(1, 13)) {
      // A new server each time: its pools would have grown, and hide their allocations.
      Process& server = victim == Victim::server || spared == 0 ? renew_server(hasty) : *server_;
      met_fault = echo({server, client}, victim, spared, period).met_fault;
      if (victim == Victim::server) expect_whole_echo({server, client});
    }
    expect_whole_echo({*server_, client});
    EXPECT_GT(spared, 30U);
    RecordProperty("allocations", static_cast<int>(spared));
  }

  void expect_whole_echo(Pair pair) {
    eventually("a whole echo",
               [&] { return echo(pair, Victim::client, kNone, 1).outcome == Outcome::whole; });
  }

  Process& renew_server(const Environment& settings) {
    if (server_ != nullptr) dismiss(*server_);
    return *(server_ = &start_server(settings));
  }

 private:
  static inline Verdict server_verdict;

  Progress* progress_ = static_cast<Progress*>(
      mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  Process* server_ = nullptr;
  int rounds_ = 0;
};
RUN_WIRED(Shortage, kIbNative, kIbStock, kRdmaNative, kRdmaStock);

TEST_P(Shortage, OneAllocationFailsInTheClient) {
  fail_each_allocation(Victim::client, UINT32_MAX);
}
TEST_P(Shortage, OneAllocationFailsInTheServer) {
  fail_each_allocation(Victim::server, UINT32_MAX);
}
TEST_P(Shortage, TheClientsHeapRunsOut) { fail_each_allocation(Victim::client, 1); }
TEST_P(Shortage, TheServersHeapRunsOut) { fail_each_allocation(Victim::server, 1); }

}  // namespace
}  // namespace sluice::api_test
