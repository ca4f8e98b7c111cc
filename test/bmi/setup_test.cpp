#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <set>
#include <thread>

#include "bmi/callbacks.hpp"
#include "test/bmi/fake_method.hpp"

namespace sluice::bmi {
namespace {

using Calls = std::vector<std::string>;
using Initialize = FrontEndTest;
using Contexts = FrontEndTest;
using Lookup = FrontEndTest;
using Addresses = FrontEndTest;
using Info = FrontEndTest;

bool is_running() { return BMI_get_info(0, BMI_CHECK_INIT, nullptr) == 0; }

bool is_known(BMI_addr_t addr) {
  void* peer = nullptr;
  return BMI_get_info(addr, BMI_GET_METH_ADDR, &peer) == 0;
}

int take_unexpected() {
  BMI_unexpected_info info{};
  int count = 0;
  EXPECT_GE(BMI_testunexpected(1, &count, &info, 0), 0);
  return count;
}

TEST_F(Initialize, GivesEachMethodItsOwnListenEntry) {
  std::string options = "a=1";
  ASSERT_EQ(BMI_initialize("bmi_rdma, bmi_ib,bmi_ib", "tcp://h:0,ib://h:1,rdma://h:2",
                           BMI_INIT_SERVER, options.data()),
            0);
  EXPECT_EQ(fake_ib.calls, (Calls{"lookup ib://h:1", "initialize 1 a=1"}));
  EXPECT_EQ(fake_rdma.calls, (Calls{"lookup rdma://h:2", "initialize 1 a=1"}));
  EXPECT_EQ(fake_rdma.id, 0);
  EXPECT_EQ(fake_ib.id, 1);
}

TEST_F(Initialize, RefusesBadArguments) {
  const auto server = [](auto methods, auto listen) {
    return BMI_initialize(methods, listen, BMI_INIT_SERVER, nullptr);
  };
  EXPECT_EQ(server(nullptr, "ib://h:1"), -BMI_EINVAL);
  EXPECT_EQ(server("bmi_ib", nullptr), -BMI_EINVAL);
  EXPECT_EQ(server("", "ib://h:1"), -BMI_EINVAL);
  EXPECT_EQ(server("bmi_ib", "rdma://h:1"), -BMI_EINVAL);
  EXPECT_EQ(server("bmi_ib", "ib://malformed"), -BMI_EINVAL);
  EXPECT_EQ(server("bmi_tcp", "tcp://h:1"), -BMI_ENOPROTOOPT);
  EXPECT_EQ(server("ib", "ib://h:1"), -BMI_ENOPROTOOPT);
  EXPECT_EQ(BMI_initialize("bmi_ib", nullptr, 0, nullptr), -BMI_EINVAL);
  EXPECT_EQ(BMI_initialize(nullptr, "ib://h:1", 0, nullptr), -BMI_EINVAL);
  EXPECT_FALSE(is_running());
}

TEST_F(Initialize, FailureStopsEarlierMethodsAndDoesNotCount) {
  fake_rdma.initialize_result = -ENODEV;
  EXPECT_EQ(BMI_initialize("bmi_ib,bmi_rdma", "ib://h:1,rdma://h:2", BMI_INIT_SERVER, nullptr),
            -BMI_ENODEV);
  EXPECT_EQ(fake_ib.calls.back(), "finalize");
  EXPECT_NE(fake_rdma.calls.back(), "finalize");

  fake_rdma.initialize_result = 0;
  start_server();
  EXPECT_TRUE(is_running());
  BMI_finalize();
  EXPECT_FALSE(is_running());
}

TEST_F(Initialize, NestsAndIgnoresASurplusFinalize) {
  EXPECT_EQ(BMI_finalize(), 0);
  start_server();
  EXPECT_EQ(BMI_initialize("ignored", nullptr, 0, nullptr), 0);
  BMI_finalize();
  EXPECT_TRUE(is_running());
  BMI_finalize();
  EXPECT_FALSE(is_running());
}

TEST_F(Initialize, FinalizeDropsAddressesAfterTheMethodAndNeverReusesHandles) {
  start_server();
  const BMI_addr_t before = look_up("ib://a:1");
  BMI_finalize();
  EXPECT_EQ(fake_ib.calls, (Calls{"lookup ib://a:1", "finalize", "drop"}));

  start_client();
  EXPECT_NE(look_up("ib://a:1"), before);
  EXPECT_FALSE(is_known(before));
}

TEST_F(Contexts, LowestFreeOfSixteen) {
  for (bmi_context_id expected = 0; expected < 16; ++expected) {
    ASSERT_EQ(BMI_open_context(&context), 0);
    EXPECT_EQ(context, expected);
  }
  EXPECT_EQ(BMI_open_context(&context), -BMI_EBUSY);
  for (const bmi_context_id id : {-1, 7, 16, 64}) BMI_close_context(id);
  EXPECT_EQ(BMI_open_context(&context), 0);
  EXPECT_EQ(context, 7);
  EXPECT_EQ(BMI_open_context(&context), -BMI_EBUSY);
  EXPECT_EQ(BMI_open_context(nullptr), -BMI_EINVAL);
}

TEST_F(Contexts, RefusalByOneMethodClosesItInTheOthers) {
  start_server();
  fake_rdma.open_context_result = -BMI_ENOMEM;
  EXPECT_EQ(BMI_open_context(&context), -BMI_ENOMEM);
  EXPECT_EQ(fake_ib.calls, (Calls{"open 1", "close 1"}));
}

TEST_F(Lookup, StartsTheFirstKnownSchemeWithTheOpenContexts) {
  start_client();
  std::string options = "b=2";
  BMI_addr_t addr = 0;
  ASSERT_EQ(BMI_addr_lookup(&addr, "tcp://a:1,rdma://a:2,ib://a:3", options.data()), 0);
  EXPECT_EQ(fake_rdma.calls,
            (Calls{"initialize 0 b=2", "open 0", "lookup tcp://a:1,rdma://a:2,ib://a:3"}));
  EXPECT_EQ(fake_ib.calls, Calls{});
  EXPECT_STREQ(BMI_addr_rev_lookup(addr), "tcp://a:1,rdma://a:2,ib://a:3");
}

TEST_F(Lookup, FallsBackOnTheOptionsOfInitialize) {
  std::string options = "c=3";
  ASSERT_EQ(BMI_initialize(nullptr, nullptr, 0, options.data()), 0);
  options = "gone";
  look_up("ib://a:1");
  EXPECT_EQ(fake_ib.calls.front(), "initialize 0 c=3");
}

TEST_F(Lookup, TriesAFailedStartAgain) {
  start_client();
  fake_ib.initialize_result = -BMI_ENODEV;
  BMI_addr_t addr = 1;
  EXPECT_EQ(BMI_addr_lookup(&addr, "ib://a:1", nullptr), -BMI_ENODEV);
  EXPECT_EQ(addr, 0);
  fake_ib.initialize_result = 0;
  EXPECT_NE(look_up("ib://a:1"), 0);
}

TEST_F(Lookup, RefusesBadArguments) {
  BMI_addr_t addr = 0;
  EXPECT_EQ(BMI_addr_lookup(&addr, "ib://before-initialize:1", nullptr), -BMI_EINVAL);
  start_client();
  EXPECT_EQ(BMI_addr_lookup(nullptr, "ib://a:1", nullptr), -BMI_EINVAL);
  EXPECT_EQ(BMI_addr_lookup(&addr, nullptr, nullptr), -BMI_EINVAL);
  for (const char* name : {"", ",", "tcp://a:1", "ib://malformed"}) {
    EXPECT_EQ(BMI_addr_lookup(&addr, name, nullptr), -BMI_ENOPROTOOPT) << name;
  }
  std::string longest = "ib://a:1/";
  longest.resize(BMI_MAX_ADDR_LEN - 1, 'x');
  EXPECT_EQ(BMI_addr_lookup(&addr, longest.c_str(), nullptr), 0);
  EXPECT_EQ(BMI_addr_lookup(&addr, (longest + "x").c_str(), nullptr), -BMI_ENAMETOOLONG);
}

TEST_F(Lookup, ThousandsOfNamesKeepTheirOwnHandles) {
  start_client();
  std::set<BMI_addr_t> handles;
  for (int round = 0; round < 2; ++round) {
    for (int port = 0; port < 2500; ++port) {
      const std::string name = "ib://a:" + std::to_string(port);
      const BMI_addr_t addr = look_up(name.c_str());
      ASSERT_EQ(BMI_addr_rev_lookup(addr), name);
      handles.insert(addr);
    }
  }
  EXPECT_EQ(handles.size(), 2500U);
}

TEST_F(Addresses, UnknownHandlesGetErrors) {
  start_server();
  const BMI_addr_t known = look_up("ib://a:1");
  for (const BMI_addr_t addr : {0L, 1L, -1L, LONG_MAX, LONG_MIN, known + 1, known ^ (1L << 22)}) {
    bmi_op_id_t id = 1;
    int size = 0;
    EXPECT_EQ(BMI_post_send(&id, addr, "", 0, BMI_EXT_ALLOC, 0, nullptr, context, nullptr),
              -BMI_EPROTO);
    EXPECT_EQ(id, 0);
    EXPECT_EQ(BMI_query_addr_range(addr, "ib://*", -1), -BMI_EPROTO);
    EXPECT_EQ(BMI_memalloc(addr, 1, BMI_SEND), nullptr);
    EXPECT_EQ(BMI_memfree(addr, &id, 1, BMI_SEND), -BMI_EINVAL);
    EXPECT_EQ(BMI_unexpected_free(addr, &id), -BMI_EINVAL);
    EXPECT_EQ(BMI_set_info(addr, BMI_INC_ADDR_REF, nullptr), -BMI_EINVAL);
    EXPECT_EQ(BMI_get_info(addr, BMI_GET_UNEXP_SIZE, &size), -BMI_EINVAL);
    EXPECT_EQ(BMI_addr_rev_lookup(addr), nullptr);
    EXPECT_STREQ(BMI_addr_rev_lookup_unexpected(addr), "UNKNOWN");
    EXPECT_EQ(bmi_method_addr_forget_callback(addr), 0);
  }
  EXPECT_EQ(take_unexpected(), 0);
  EXPECT_TRUE(is_known(known));
}

TEST_F(Addresses, LastReferenceDropsAnAcceptedPeerOnlyIfTheMethodAgrees) {
  start_server(BMI_AUTO_REF_COUNT);
  BMI_addr_t addr = 0;
  bmi_method_addr* peer = fake_rdma.accept(addr);
  EXPECT_EQ(BMI_addr_rev_lookup(addr), nullptr);
  EXPECT_STREQ(BMI_addr_rev_lookup_unexpected(addr), "192.0.2.1:7");

  fake_rdma.deliver(peer, 1);
  ASSERT_EQ(take_unexpected(), 1);
  EXPECT_EQ(BMI_set_info(addr, BMI_DEC_ADDR_REF, nullptr), 0);
  EXPECT_EQ(BMI_set_info(addr, BMI_DEC_ADDR_REF, nullptr), -BMI_EINVAL);

  ASSERT_EQ(BMI_set_info(addr, BMI_INC_ADDR_REF, nullptr), 0);
  fake_rdma.agrees_to_drop = true;
  bmi_method_addr_forget_callback(addr);
  take_unexpected();
  EXPECT_TRUE(is_known(addr));
  EXPECT_EQ(BMI_set_info(addr, BMI_DEC_ADDR_REF, nullptr), 0);
  EXPECT_FALSE(is_known(addr));
  EXPECT_EQ(fake_rdma.calls, Calls{"drop"});
}

TEST_F(Addresses, LookedUpOnesAreNeverDropped) {
  start_server();
  fake_ib.agrees_to_drop = true;
  const BMI_addr_t addr = look_up("ib://a:1");
  BMI_set_info(addr, BMI_INC_ADDR_REF, nullptr);
  BMI_set_info(addr, BMI_DEC_ADDR_REF, nullptr);
  EXPECT_TRUE(is_known(addr));
}

TEST_F(Addresses, DropWaitsForACallThatUsesTheAddress) {
  start_server();
  fake_ib.agrees_to_drop = true;
  BMI_addr_t addr = 0;
  fake_ib.accept(addr);
  fake_ib.on_post = [&] {
    bmi_method_addr_forget_callback(addr);
    take_unexpected();
  };
  EXPECT_NE(send(addr, 1), 0);
  EXPECT_TRUE(is_known(addr));
  take_unexpected();
  EXPECT_FALSE(is_known(addr));
}

TEST_F(Addresses, PeersComeAndGoWhileAnotherThreadUsesThem) {
  start_server();
  fake_ib.agrees_to_drop = true;
  std::atomic<BMI_addr_t> newest = 0;
  std::jthread user{[&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const int rc = BMI_query_addr_range(newest, "ib://*", -1);  // the fake reads the peer
      ASSERT_TRUE(rc == 1 || rc == -BMI_EPROTO) << rc;
    }
  }};
  for (int i = 0; i < 5000; ++i) {
    BMI_addr_t addr = 0;
    fake_ib.accept(addr);
    newest = addr;
    bmi_method_addr_forget_callback(addr);
    take_unexpected();
  }
  user = {};
  take_unexpected();
  EXPECT_TRUE(fake_ib.peers.empty());
}

TEST_F(Addresses, ForkedChildCanLookUpWhateverOtherThreadsWereDoing) {
  start_client();
  const BMI_addr_t addr = look_up("ib://a:1");
  const std::jthread holder_of_locks{[](const std::stop_token& stop) {
    while (!stop.stop_requested()) look_up("ib://a:1");
  }};
  for (int i = 0; i < 20; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      _exit(look_up("ib://a:1") == addr ? 0 : 1);
    }
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    ASSERT_EQ(status, 0);
  }
}

TEST_F(Addresses, RangeQueryGoesToThePatternsMethod) {
  start_server();
  const BMI_addr_t addr = look_up("ib://a:1");
  EXPECT_EQ(BMI_query_addr_range(addr, "ib://10.*", -1), 1);
  EXPECT_EQ(BMI_query_addr_range(addr, "rdma://10.*", -1), 0);
  EXPECT_EQ(BMI_query_addr_range(addr, "tcp://10.*", -1), -BMI_EPROTO);
  EXPECT_EQ(BMI_query_addr_range(addr, nullptr, -1), -BMI_EINVAL);
}

TEST_F(Info, Get) {
  int size = -1;
  EXPECT_EQ(BMI_get_info(0, BMI_CHECK_INIT, nullptr), -BMI_ENETDOWN);
  EXPECT_EQ(BMI_get_info(0, BMI_CHECK_MAXSIZE, &size), 0);
  EXPECT_EQ(size, -1);

  start_server();
  fake_ib.max_size = 100;
  fake_rdma.max_size = 200;
  EXPECT_EQ(BMI_get_info(12345, BMI_CHECK_MAXSIZE, &size), 0);
  EXPECT_EQ(size, 100);
  EXPECT_EQ(BMI_get_info(look_up("ib://a:1"), BMI_GET_UNEXP_SIZE, &size), 0);
  EXPECT_EQ(size, 16368);
  EXPECT_EQ(BMI_get_info(0, BMI_CHECK_MAXSIZE, nullptr), -BMI_EINVAL);
  EXPECT_EQ(BMI_get_info(0, BMI_DROP_ADDR_QUERY, &size), -BMI_ENOSYS);

  char* schemes = nullptr;
  EXPECT_EQ(BMI_get_info(0, BMI_TRANSPORT_METHODS_STRING, static_cast<void*>(&schemes)), 2);
  EXPECT_STREQ(schemes, "ib,rdma,");
  std::free(schemes);
}

TEST_F(Info, SetGoesToOneMethodOrToAll) {
  EXPECT_EQ(BMI_set_info(0, 99, nullptr), -BMI_EINVAL);
  start_server();
  BMI_addr_t addr = 0;
  bmi_method_addr* peer = fake_rdma.accept(addr);
  EXPECT_EQ(BMI_set_info(0, 99, nullptr), 0);
  EXPECT_EQ(BMI_set_info(addr, 98, nullptr), 0);
  EXPECT_EQ(BMI_set_info(addr, BMI_DROP_ADDR, peer), -BMI_EINVAL);
  EXPECT_EQ(fake_ib.calls, Calls{"set 99"});
  EXPECT_EQ(fake_rdma.calls, (Calls{"set 99", "set 98"}));
}

TEST(ErrorCodes, HaveOrangeFsValuesAndNames) {
  EXPECT_EQ(bmi_errno_to_pvfs(EPERM), 0x40000080 + 1);
  EXPECT_EQ(bmi_errno_to_pvfs(-ECONNRESET), -(0x40000080 + 59));
  EXPECT_EQ(bmi_errno_to_pvfs(EWOULDBLOCK), BMI_EAGAIN);
  for (const int unchanged : {0, -BMI_EIO, ECOMM, -ECHILD, INT_MIN}) {
    EXPECT_EQ(bmi_errno_to_pvfs(unchanged), unchanged);
  }
  EXPECT_STREQ(bmi_status_string(-(0x40000080 + 21)), "BMI_EPIPE");
  EXPECT_STREQ(bmi_status_string(0x60000080 + 1), "BMI_ECANCEL");
  EXPECT_STREQ(bmi_status_string(0), "BMI_SUCCESS");
  EXPECT_STREQ(bmi_status_string(INT_MIN), "(UNKNOWN)");
  for (int n = 1; n <= 59; ++n) EXPECT_STRNE(bmi_status_string(0x40000080 + n), "(UNKNOWN)") << n;
}

}  // namespace
}  // namespace sluice::bmi
