// A post's checks, and its short ways.
#include "base/uncancellable.hpp"
#include "method/method.hpp"

namespace sluice::method {
namespace {

bool is_piece(const void* buffer, bmi_size_t size) {
  return size > 0 ? buffer != nullptr : size == 0;
}

}  // namespace

int Method::post(const Post& post, const void* buffer, bmi_size_t size) {
  if (!is_piece(buffer, size)) return refuse("post: the size is negative, or the buffer is NULL");
  return submit(post, {buffer, static_cast<std::size_t>(size)});
}

int Method::post(const Post& post, const void* const* buffers, const bmi_size_t* sizes, int count,
                 bmi_size_t total_size) {
  if (buffers == nullptr || sizes == nullptr || count < 1) {
    return refuse("post: a list needs both arrays and at least one piece");
  }
  bmi_size_t sum = 0;
  for (int i = 0; i < count; ++i) {
    if (!is_piece(buffers[i], sizes[i]) || __builtin_add_overflow(sum, sizes[i], &sum)) {
      return refuse("post: a piece of the list has an impossible size, or a NULL buffer");
    }
  }
  if (sum != total_size) return refuse("post: the list's sizes do not add up to its total");
  const auto bytes = static_cast<std::size_t>(sum);
  return submit(post, count == 1 ? memory::BufferList{buffers[0], bytes}
                                 : memory::BufferList{buffers, sizes, bytes});
}

int Method::submit(const Post& post, const memory::BufferList& buffers) {
  using protocol::Kind;
  if (post.id == nullptr || post.address == nullptr)
    return refuse("post: the id or address is NULL");
  if (!is_open(post.context)) return refuse("post: the context is not open");
  if (post.kind == Kind::send_unexpected && buffers.bytes() > wire::kEagerBytes) {
    return refuse("post: an unexpected message holds at most 16368 bytes", Errc::message_too_large);
  }
  if (post.kind == Kind::send && buffers.bytes() > wire::kLargestTransfer) {
    return refuse("post: a message holds at most 2147483647 bytes", Errc::message_too_large);
  }
  return post.kind == Kind::receive ? receive(post, buffers) : send(post, buffers);
}

// Most receives only join a table. That reaches no cancellation point, and putting cancellation off
// would cost half as much again.
int Method::receive(const Post& post, const memory::BufferList& buffers) {
  Instance& instance = *instance_;
  instance.lock();
  protocol::Operations& operations = instance.engine().operations();
  protocol::Peer* const peer = Address::from(*post.address).peer;
  if (peer == nullptr || !instance.posts_straight(*peer, post.kind) || !peer->receives_wait() ||
      !operations.has_record_ready()) [[unlikely]] {
    return hand_over_copies(post, buffers);
  }
  protocol::Operation& operation = operations.open(*peer, post.of(buffers));
  peer->wait(operation);
  *post.id = operation.id;
  instance.shared().unlock_with_no_news();
  return kQueued;
}

// Nor does an inline send.
int Method::send(const Post& post, const memory::BufferList& buffers) {
  Instance& instance = *instance_;
  instance.lock();
  protocol::Peer* const peer = Address::from(*post.address).peer;
  const protocol::Posting posting = post.of(buffers);
  if (peer == nullptr || !instance.posts_straight(*peer, post.kind) ||
      instance.engine().operations().full() || !peer->is_clear_for_inline(posting)) [[unlikely]] {
    return hand_over_copies(post, buffers);
  }
  try {
    peer->send_inline(posting);
  } catch (const std::exception&) {
    const Uncancellable uncancellable;
    const std::scoped_lock lock{std::adopt_lock, instance};
    return give_up(*peer, current_failure().value());
  }
  *post.id = 0;
  if (instance.engine().unsettled()) [[unlikely]] {
    instance.unlock();
  } else {
    instance.shared().unlock_with_no_news();
  }
  return kAlreadyDone;
}

}  // namespace sluice::method
