// What rdma_cm must do. Runs unchanged on the soft adapter and on real verbs.
#include "test/soft/cm_rig.hpp"

namespace sluice::soft::test {
namespace {

class Cm : public testing::Test {
 protected:
  Bytes as_received(Bytes data, std::size_t field_bytes) {
    if (!client.is_iwarp()) data.resize(field_bytes);
    return data;
  }

  sockaddr_storage address = device_address();
  Side server;
  Side client;
};

TEST_F(Cm, HandshakeCarriesPaddedPrivateData) {
  client.resolve(server.listen(address));
  client.connect(pattern(20));
  const Event request = server.next();
  ASSERT_EQ(request.type, RDMA_CM_EVENT_CONNECT_REQUEST);
  EXPECT_EQ(request.data, as_received(pattern(20), 56));
  EXPECT_EQ(request.id->context, &server);
  EXPECT_EQ(rdma_get_dst_port(request.id), rdma_get_src_port(client.id));
  server.accept(pattern(100));
  EXPECT_EQ(client.finish_connecting(), as_received(pattern(100), 196));
  EXPECT_EQ(server.next().type, RDMA_CM_EVENT_ESTABLISHED);
}

TEST_F(Cm, DataFlowsBothWays) {
  establish(client, server, address);
  for (auto [from, to] : {std::pair(&client, &server), std::pair(&server, &client)}) {
    const Buffer& source = from->node->buffer(pattern(9000));
    const Buffer& target = to->node->buffer(Bytes(9000));
    to->node->receive(1, {});
    from->node->post(Work::write(2, {source.whole()}, target.address(), target.mr->rkey).flags(0));
    EXPECT_EQ(from->node->run(Work::send(3, {})), IBV_WC_SUCCESS);
    EXPECT_EQ(to->node->await().wr_id, 1U);
    EXPECT_EQ(target.bytes, source.bytes);
  }
}

TEST_F(Cm, QpGetsTheManagersTimers) {
  establish(client, server, address);
  if (client.is_iwarp()) GTEST_SKIP() << "iWARP relies on TCP";
  ibv_qp_attr attr{};
  ibv_qp_init_attr init{};
  ASSERT_EQ(ibv_query_qp(server.node->qp, &attr,
                         IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MIN_RNR_TIMER, &init),
            0);
  EXPECT_EQ(std::tuple(attr.retry_cnt, attr.rnr_retry, attr.min_rnr_timer), std::tuple(6, 5, 0));
}

TEST_F(Cm, ManagedQpsConnectByThemselves) {
  const auto make_qp = [](Side& side) {
    ibv_cq* cq = checked(ibv_create_cq(side.id->verbs, 8, nullptr, nullptr, 0), "ibv_create_cq");
    ibv_qp_init_attr init{nullptr, cq, cq, nullptr, {2, 2, 1, 1, 0}, IBV_QPT_RC, 0};
    check(rdma_create_qp(side.id, nullptr, &init) == 0, "rdma_create_qp");
  };
  client.resolve(server.listen(address));
  make_qp(client);
  ASSERT_EQ(rdma_connect(client.id, nullptr), 0);
  server.expect(RDMA_CM_EVENT_CONNECT_REQUEST);
  make_qp(server);
  ASSERT_EQ(rdma_accept(server.id, nullptr), 0);
  for (Side* side : {&client, &server}) {
    EXPECT_EQ(side->next().type, RDMA_CM_EVENT_ESTABLISHED);
    ibv_qp_attr attr{};
    ibv_qp_init_attr init{};
    ASSERT_EQ(ibv_query_qp(side->id->qp, &attr, IBV_QP_STATE, &init), 0);
    EXPECT_EQ(attr.qp_state, IBV_QPS_RTS);
    ibv_cq* cq = side->id->qp->send_cq;
    rdma_destroy_qp(side->id);
    EXPECT_EQ(ibv_destroy_cq(cq), 0);
  }
}

TEST_F(Cm, TooMuchPrivateDataIsRefused) {
  client.resolve(server.listen(address));
  if (client.is_iwarp()) GTEST_SKIP() << "iWARP carries any length";
  const Bytes data = pattern(57);
  rdma_conn_param param = client.parameters(data);
  EXPECT_EQ(rdma_connect(client.id, &param), -1);
  EXPECT_EQ(errno, EINVAL);
}

TEST_F(Cm, RejectionCarriesItsReason) {
  client.resolve(server.listen(address));
  client.connect();
  server.expect(RDMA_CM_EVENT_CONNECT_REQUEST);
  ASSERT_EQ(rdma_reject(server.id, pattern(9).data(), 9), 0);
  const Event event = client.next();
  EXPECT_EQ(event.type, RDMA_CM_EVENT_REJECTED);
  EXPECT_EQ(event.status, client.is_iwarp() ? -ECONNREFUSED : 28);
  EXPECT_EQ(event.data, as_received(pattern(9), 148));
}

TEST_F(Cm, PortWithNoListenerRejects) {
  ASSERT_EQ(rdma_bind_addr(server.new_id(), reinterpret_cast<sockaddr*>(&address)), 0);
  client.resolve(server.id->route.addr.src_storage);
  client.connect();
  const Event event = client.next();
  EXPECT_EQ(event.type, RDMA_CM_EVENT_REJECTED);
  EXPECT_EQ(event.status, client.is_iwarp() ? -ECONNREFUSED : 8);
}

TEST_F(Cm, PortHasOneOwner) {
  auto* name = reinterpret_cast<sockaddr*>(&address);
  address = server.listen(address);
  EXPECT_EQ(rdma_bind_addr(client.new_id(), name), -1);
  EXPECT_EQ(errno, EADDRINUSE);
}

TEST_F(Cm, DisconnectReachesBothSides) {
  establish(client, server, address);
  ASSERT_EQ(rdma_disconnect(client.id), 0);
  EXPECT_EQ(server.next().type, RDMA_CM_EVENT_DISCONNECTED);
  EXPECT_EQ(server.node->state(), server.is_iwarp() ? IBV_QPS_ERR : IBV_QPS_RTS);
  ASSERT_EQ(rdma_disconnect(server.id), 0);
  EXPECT_EQ(client.next().type, RDMA_CM_EVENT_DISCONNECTED);
}

TEST(CmProcesses, DeathDisconnects) {
  Child child([](const Child& parent) {
    Side client;
    client.resolve(parent.hear<sockaddr_storage>());
    client.connect();
    client.finish_connecting();
    (void)parent.hear<bool>();
  });
  Side server;
  child.tell(server.listen(device_address()));
  server.expect(RDMA_CM_EVENT_CONNECT_REQUEST);
  server.accept();
  server.expect(RDMA_CM_EVENT_ESTABLISHED);
  child.kill();
  EXPECT_EQ(server.next().type, RDMA_CM_EVENT_DISCONNECTED);
}

}  // namespace
}  // namespace sluice::soft::test
