#include "test/simulation/wire_tap.hpp"

#include <map>
#include <utility>

#include "wire/message.hpp"

namespace sluice::simulation {
namespace {

// Verbs gives a provider's function nothing to carry these in.
World* tapped_world = nullptr;
std::map<const ibv_context*, std::string> tapped_nodes;
decltype(ibv_context_ops::post_send) provider_post_send = nullptr;

void note_message(Coverage& coverage, wire::Bytes message) {
  using wire::Type;
  const Type type = wire::type_of(message);
  const wire::Dialect dialect{.version = type == Type::clear ? std::uint16_t{0} : std::uint16_t{1}};
  coverage.mark("wire: pack", type == Type::pack);
  coverage.mark("wire: credit", type == Type::credit);
  coverage.mark("wire: reject", type == Type::reject);
  coverage.mark("wire: abort", type == Type::abort);
  coverage.mark("wire: receipt", type == Type::receipt);
  coverage.mark("wire: credit request", type == Type::credit_request);
  coverage.mark("wire: loss passed on", type == Type::lost);
  coverage.mark("wire: goodbye", type == Type::goodbye);
  coverage.mark("wire: hold", wire::flow_of(message, dialect).holds.any());
  if (type != Type::request && type != Type::grant && type != Type::clear) return;

  const wire::Message decoded = wire::decode(message, dialect).value();
  if (const auto* grant = std::get_if<wire::Grant>(&decoded)) {
    coverage.mark("wire: later grant", grant->offset > 0);
    coverage.mark("wire: grant of nothing", grant->ranges[0].bytes == 0);
  } else {
    coverage.mark("wire: small message announced",
                  std::get<wire::Request>(decoded).bytes <= wire::kEagerBytes);
  }
}

void note_request(World& world, const ibv_qp& queue_pair, const ibv_send_wr& request) {
  const std::string_view node =
      world.tracing ? tapped_nodes[queue_pair.context] : std::string_view{};
  const ibv_wr_opcode opcode = request.opcode;
  world.coverage.mark("wire: window bound", opcode == IBV_WR_BIND_MW);
  world.coverage.mark("wire: window invalidated", opcode == IBV_WR_SEND_WITH_INV);
  world.coverage.mark("wire: probe", opcode == IBV_WR_RDMA_WRITE && request.num_sge == 0);
  world.coverage.mark("wire: probe by read", opcode == IBV_WR_RDMA_READ);
  const char* const signalled = (request.send_flags & IBV_SEND_SIGNALED) != 0 ? ", signalled" : "";
  if (opcode != IBV_WR_SEND && opcode != IBV_WR_SEND_WITH_INV) {
    world.trace("    {} QP {}: {} of {} pieces{}", node, queue_pair.qp_num,
                opcode == IBV_WR_BIND_MW ? "bind" : "write or read", request.num_sge, signalled);
    return;
  }
  const wire::Bytes message{reinterpret_cast<const std::byte*>(request.sg_list->addr),
                            request.sg_list->length};
  const auto header = wire::load<wire::Header>(message);
  world.trace("    {} QP {}: message type {}, {} bytes, flow {:#x}{}", node, queue_pair.qp_num,
              header.type.load(), message.size(), header.flow.load(), signalled);
  note_message(world.coverage, message);
}

int tapped_post_send(ibv_qp* queue_pair, ibv_send_wr* first, ibv_send_wr** refused) {
  const test::HeapFaults::Scope spared{nullptr};
  const int code = provider_post_send(queue_pair, first, refused);
  for (const ibv_send_wr* request = first; request != nullptr; request = request->next) {
    if (code != 0 && request == *refused) break;
    note_request(*tapped_world, *queue_pair, *request);
  }
  if (code != 0) tapped_world->trace("    QP {}: refused with {}", queue_pair->qp_num, code);
  return code;
}

}  // namespace

void tap_wire(ibv_context& context, World& world, const std::string& node) {
  tapped_world = &world;
  if (world.tracing) tapped_nodes[&context] = node;
  if (context.ops.post_send == tapped_post_send) return;
  provider_post_send = std::exchange(context.ops.post_send, tapped_post_send);
}

}  // namespace sluice::simulation
