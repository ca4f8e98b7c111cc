// Sends messages that are too large for their receives, which OrangeFS itself never does, each
// followed by one that fits. It calls the BMI inside libpvfs2, so either end can be stock.
//
//   oversized receive|send ADDRESS
#include <algorithm>
#include <array>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <vector>

#include "bmi.h"

namespace {

constexpr int kRounds = 30;  // More than there are credits, so that a lost one shows.
constexpr bmi_size_t kReceiveBytes = 20'000;
constexpr std::array<bmi_size_t, 2> kTooLargeBytes{kReceiveBytes + 1, 300'000};
constexpr bmi_msg_tag_t kTag = 7;
constexpr int kIdleMs = 10;

void expect(bool holds, const char* claim) {
  if (!holds) throw std::runtime_error{std::string{"it is not true that "} + claim};
}

class End {
 public:
  End(const std::string& address, bool listens) {
    const std::string method = "bmi_" + address.substr(0, address.find(':'));
    const int started =
        listens ? BMI_initialize(method.c_str(), address.c_str(), BMI_INIT_SERVER, nullptr)
                : BMI_initialize(nullptr, nullptr, 0, nullptr);
    expect(started == 0 && BMI_open_context(&context_) == 0, "BMI starts");
    listens ? await_greeting() : greet(address);
  }

  int send(const std::string& bytes) {
    bmi_op_id_t id{};
    const int posted = BMI_post_send(&id, peer_, bytes.data(), std::ssize(bytes), BMI_EXT_ALLOC,
                                     kTag, nullptr, context_, nullptr);
    return outcome(posted, id);
  }

  int receive(std::string& buffer, bmi_size_t most_bytes) {
    bmi_op_id_t id{};
    bmi_size_t actual{};
    const int posted = BMI_post_recv(&id, peer_, buffer.data(), most_bytes, &actual, BMI_EXT_ALLOC,
                                     kTag, nullptr, context_, nullptr);
    return outcome(posted, id);
  }

 private:
  void greet(const std::string& address) {
    expect(BMI_addr_lookup(&peer_, address.c_str(), nullptr) == 0, "the address is valid");
    bmi_op_id_t id{};
    const int posted = BMI_post_sendunexpected(&id, peer_, "hi", 2, BMI_EXT_ALLOC, kTag, nullptr,
                                               context_, nullptr);
    expect(outcome(posted, id) == 0, "the greeting is sent");
  }

  void await_greeting() {
    std::fputs("listening\n", stderr);
    BMI_unexpected_info greeting{};
    for (int count = 0; count == 0;) {
      expect(BMI_testunexpected(1, &count, &greeting, kIdleMs) >= 0, "testunexpected works");
    }
    peer_ = greeting.addr;
    BMI_unexpected_free(peer_, greeting.buffer);
  }

  // Stock bmi_rdma has no BMI_test.
  [[nodiscard]] int outcome(int posted, bmi_op_id_t id) const {
    bmi_error_code_t code = std::min(posted, 0);
    bmi_size_t actual{};
    for (int count = posted; count == 0;) {
      expect(BMI_testcontext(1, &id, &count, &code, &actual, nullptr, kIdleMs, context_) >= 0,
             "testcontext works");
    }
    return code;
  }

  bmi_context_id context_{};
  BMI_addr_t peer_{};
};

std::string filled(bmi_size_t bytes, int fill) {
  return std::string(static_cast<std::size_t>(bytes), static_cast<char>(fill));
}

// The stock protocol cannot tell a sender of the refusal, so each of its sends succeeds.
void send_all(End& end) {
  for (int round = 1; round <= kRounds; ++round) {
    for (const bmi_size_t bytes : kTooLargeBytes) {
      expect(end.send(filled(bytes, 'x')) == 0, "a refused send ends");
    }
    expect(end.send(filled(kReceiveBytes, round)) == 0, "the next send succeeds");
  }
  std::string thanks(1, '\0');
  expect(end.receive(thanks, 1) == 0, "the receiver answers");
}

void receive_all(End& end) {
  const std::string untouched = filled(kTooLargeBytes.back(), 0);
  for (int round = 1; round <= kRounds; ++round) {
    std::string buffer = untouched;
    for (std::size_t i = 0; i < kTooLargeBytes.size(); ++i) {
      expect(end.receive(buffer, kReceiveBytes) == -BMI_EMSGSIZE, "the receive ends with EMSGSIZE");
      expect(buffer == untouched, "the buffer is untouched");
    }
    expect(end.receive(buffer, kReceiveBytes) == 0, "the next receive succeeds");
    expect(buffer.starts_with(filled(kReceiveBytes, round)), "it has the next message");
  }
  expect(end.send("!") == 0, "the answer is sent");
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments{argv + 1, argv + argc};
  const bool receives = arguments.at(0) == "receive";
  End end{arguments.at(1), receives};
  receives ? receive_all(end) : send_all(end);
  return BMI_finalize() == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "oversized: %s\n", error.what());
  return 1;
}
