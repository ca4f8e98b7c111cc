#pragma once

#include <memory>
#include <utility>

#include "connect/terms.hpp"

namespace sluice::test {

// A link in INIT, with its receives posted: the steps of a handshake, all on this thread.
inline Result<std::unique_ptr<link::Link>> prepare_link(protocol::Engine& engine,
                                                        const adapter::AdapterPort& where) {
  const auto init = connect::init_on(where.port, engine.runtime().options);
  if (!init) return forward_failure(init);
  auto link = link::Link::reserve(where.adapter, engine.runtime());
  if (!link) return link;
  adapter::QueuePair& queue_pair = (*link)->queue_pair();
  return queue_pair.create()
      .and_then([&] { return (*link)->enlist(engine.requests()); })
      .and_then([&] { return verbs::apply(queue_pair.handle(), *init); })
      .and_then([&] { return queue_pair.post_receives(); })
      .map([&] { return std::move(*link); });
}

}  // namespace sluice::test
