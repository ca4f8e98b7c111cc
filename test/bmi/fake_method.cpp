#include "test/bmi/fake_method.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <string_view>

#include "bmi/callbacks.hpp"
#include "sluice.h"

namespace sluice::bmi {

FakeMethod fake_ib;
FakeMethod fake_rdma;

namespace {

using std::to_string;

std::mutex mutex;  // the methods' own lock

template <FakeMethod& kFake>
struct Slots {
  static int note(std::string call) { return note(std::move(call), 0); }
  static int note(std::string call, int result) {
    const std::scoped_lock lock{mutex};
    kFake.calls.push_back(std::move(call));
    return result;
  }

  static int post(const char* slot, bmi_op_id_t* id, bmi_method_addr* peer, bmi_size_t size,
                  bmi_msg_tag_t tag, void* user_ptr, bmi_context_id context) {
    if (kFake.on_post) kFake.on_post();
    const std::scoped_lock lock{mutex};
    EXPECT_EQ(peer->method_type, kFake.id);
    kFake.last_post = slot + (" size " + to_string(size)) + " tag " + to_string(tag);
    kFake.operations.push_back({{0, {}, peer}, size, user_ptr, context, kFake.finishes_at_post});
    method_op_head& head = kFake.operations.back().head;
    *id = head.op_id = std::bit_cast<bmi_op_id_t>(&head);
    return 0;
  }

  // Reports and frees the operation if it is done.
  static bool report(bmi_op_id_t id, int& count, bmi_error_code_t* errors, bmi_size_t* sizes,
                     void** user_ptrs) {
    const auto found =
        std::ranges::find(kFake.operations, id, [](auto& o) { return o.head.op_id; });
    EXPECT_TRUE(found != kFake.operations.end()) << "an id went to the wrong method";
    if (found == kFake.operations.end() || !found->done) return false;
    errors[count] = 0;
    sizes[count] = found->size;
    if (user_ptrs != nullptr) user_ptrs[count] = found->user_ptr;
    ++count;
    kFake.operations.erase(found);
    return true;
  }

  static int testsome(int incount, bmi_op_id_t* ids, int* outcount, int* indices,
                      bmi_error_code_t* errors, bmi_size_t* sizes, void** user_ptrs,
                      int /*idle_ms*/, bmi_context_id /*context*/) {
    const std::scoped_lock lock{mutex};
    *outcount = 0;
    for (int i = 0; i < incount; ++i) {
      if (ids[i] != 0 && report(ids[i], *outcount, errors, sizes, user_ptrs)) {
        indices[*outcount - 1] = i;
      }
    }
    return kFake.test_result;
  }

  static int testcontext(int incount, bmi_op_id_t* ids, int* outcount, bmi_error_code_t* errors,
                         bmi_size_t* sizes, void** user_ptrs, int idle_ms, bmi_context_id context) {
    std::unique_lock lock{mutex};
    *outcount = 0;
    for (auto it = kFake.operations.begin(); it != kFake.operations.end() && *outcount < incount;) {
      const FakeMethod::Operation operation = *it++;
      if (operation.context != context) continue;
      ids[*outcount] = operation.head.op_id;
      report(operation.head.op_id, *outcount, errors, sizes, user_ptrs);
    }
    lock.unlock();
    if (*outcount == 0 && idle_ms > 0 && kFake.on_sleep) kFake.on_sleep(idle_ms);
    return kFake.test_result;
  }

  static int testunexpected(int incount, int* outcount, bmi_method_unexpected_info* infos,
                            int /*idle_ms*/) {
    const std::scoped_lock lock{mutex};
    for (*outcount = 0; *outcount < incount && !kFake.unexpected.empty(); ++*outcount) {
      infos[*outcount] = kFake.unexpected.front();
      kFake.unexpected.pop_front();
    }
    return kFake.test_result;
  }

  static bmi_method_addr* look_up(const char* text) {
    const char* scheme = &kFake == &fake_ib ? "ib://" : "rdma://";
    if (std::strstr(text, scheme) == nullptr || std::strstr(text, "malformed") != nullptr) {
      return nullptr;
    }
    note(std::string{"lookup "} + text);
    const std::scoped_lock lock{mutex};
    return &kFake.peers.emplace_back(bmi_method_addr{kFake.id, nullptr, nullptr});
  }

  static int initialize(bmi_method_addr* listen, int id, int flags, char* options) {
    kFake.id = id;
    if (listen != nullptr) {
      EXPECT_EQ(listen->method_type, id);
      kFake.peers.pop_back();
    }
    return note("initialize " + to_string(flags) + " " + (options == nullptr ? "-" : options),
                kFake.initialize_result);
  }

  static int set_info(int option, void* parameter) {
    if (option != BMI_DROP_ADDR) return note("set " + to_string(option));
    note("drop");
    const std::scoped_lock lock{mutex};
    EXPECT_EQ(kFake.peers.remove_if([&](auto& peer) { return &peer == parameter; }), 1U);
    return 0;
  }

  static int get_info(int option, void* parameter) {
    if (option == BMI_DROP_ADDR_QUERY) {
      static_cast<method_drop_addr_query*>(parameter)->response = kFake.agrees_to_drop ? 1 : 0;
    } else {
      *static_cast<int*>(parameter) = option == BMI_CHECK_MAXSIZE ? kFake.max_size : 16368;
    }
    return 0;
  }

  static constexpr bmi_method_ops kTable{
      .method_name = "fake",
      .flags = 0,
      .initialize = initialize,
      .finalize = [] { return note("finalize"); },
      .set_info = set_info,
      .get_info = get_info,
      .memalloc =
          [](bmi_size_t size, auto) {
            const auto bytes = static_cast<std::size_t>(size);
            return std::memset(new char[bytes], 'x', bytes);
          },
      .memfree =
          [](void* buffer, auto, auto) {
            delete[] static_cast<char*>(buffer);
            return note("memfree");
          },
      .unexpected_free = [](auto) { return note("unexpected_free"); },
      .post_send = [](auto id, auto peer, auto, auto size, auto, auto tag, auto user, auto context,
                      auto) { return post("send", id, peer, size, tag, user, context); },
      .post_sendunexpected =
          [](auto id, auto peer, auto, auto size, auto, auto tag, auto user, auto context, auto) {
            return post("unexpected", id, peer, size, tag, user, context);
          },
      .post_recv = [](auto id, auto peer, auto, auto size, auto, auto, auto tag, auto user,
                      auto context,
                      auto) { return post("recv", id, peer, size, tag, user, context); },
      .test =
          [](auto id, auto outcount, auto error, auto size, auto user, auto idle, auto context) {
            int index = 0;
            return testsome(1, &id, outcount, &index, error, size, user, idle, context);
          },
      .testsome = testsome,
      .testcontext = testcontext,
      .testunexpected = testunexpected,
      .method_addr_lookup = look_up,
      .post_send_list = [](auto id, auto peer, auto, auto, auto, auto size, auto, auto tag,
                           auto user, auto context,
                           auto) { return post("send_list", id, peer, size, tag, user, context); },
      .post_recv_list = [](auto id, auto peer, auto, auto, auto, auto size, auto, auto, auto tag,
                           auto user, auto context,
                           auto) { return post("recv_list", id, peer, size, tag, user, context); },
      .post_sendunexpected_list =
          [](auto id, auto peer, auto, auto, auto, auto size, auto, auto tag, auto user,
             auto context,
             auto) { return post("unexpected_list", id, peer, size, tag, user, context); },
      .open_context =
          [](auto id) { return note("open " + to_string(id), kFake.open_context_result); },
      .close_context = [](auto id) { note("close " + to_string(id)); },
      .cancel = [](auto, auto) { return note("cancel"); },
      .rev_lookup_unexpected = [](auto) { return "192.0.2.1:7"; },
      .query_addr_range = [](auto peer, auto,
                             auto) { return peer->method_type == kFake.id ? 1 : 0; },
  };
};

}  // namespace

bmi_method_addr* FakeMethod::accept(BMI_addr_t& handle) {
  const std::scoped_lock lock{mutex};
  bmi_method_addr* peer = &peers.emplace_back(bmi_method_addr{id, nullptr, nullptr});
  handle = bmi_method_addr_reg_callback(peer);
  return peer;
}

void FakeMethod::deliver(bmi_method_addr* peer, bmi_msg_tag_t tag) {
  const std::scoped_lock lock{mutex};
  unexpected.push_back({.error_code = 0, .addr = peer, .buffer = this, .size = 5, .tag = tag});
}

void FakeMethod::finish_all() {
  const std::scoped_lock lock{mutex};
  for (Operation& operation : operations) operation.done = true;
}

void FrontEndTest::SetUp() {
  fake_ib = {};
  fake_rdma = {};
}

void FrontEndTest::TearDown() {
  for (bmi_context_id id = 0; id < BMI_MAX_CONTEXTS; ++id) BMI_close_context(id);
  BMI_finalize();
  EXPECT_TRUE(fake_ib.peers.empty() && fake_rdma.peers.empty()) << "an address was never dropped";
}

void FrontEndTest::start_client() {
  ASSERT_EQ(BMI_initialize(nullptr, nullptr, 0, nullptr), 0);
  ASSERT_EQ(BMI_open_context(&context), 0);
}

void FrontEndTest::start_server(int extra_flags) {
  ASSERT_EQ(BMI_initialize("bmi_ib,bmi_rdma", "ib://h:1,rdma://h:2", BMI_INIT_SERVER | extra_flags,
                           nullptr),
            0);
  ASSERT_EQ(BMI_open_context(&context), 0);
  fake_ib.calls.clear();
  fake_rdma.calls.clear();
}

BMI_addr_t FrontEndTest::look_up(const char* name) {
  BMI_addr_t addr = 0;
  EXPECT_EQ(BMI_addr_lookup(&addr, name, nullptr), 0);
  return addr;
}

bmi_op_id_t FrontEndTest::send(BMI_addr_t addr, bmi_size_t size, void* user_ptr) const {
  bmi_op_id_t id = 0;
  EXPECT_EQ(BMI_post_send(&id, addr, "", size, BMI_EXT_ALLOC, 0, user_ptr, context, nullptr), 0);
  return id;
}

}  // namespace sluice::bmi

const bmi_method_ops* sluice_method(const char* scheme) {
  using sluice::bmi::Slots;
  if (std::string_view{scheme} == "ib") return &Slots<sluice::bmi::fake_ib>::kTable;
  if (std::string_view{scheme} == "rdma") return &Slots<sluice::bmi::fake_rdma>::kTable;
  return nullptr;
}
