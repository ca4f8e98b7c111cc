#include "method/message_slots.hpp"

#include "method/guarded.hpp"

namespace sluice::method {
namespace {

using protocol::Kind;

template <Method& M>
int post(const Post& what, auto... buffers) {
  return contained([&] { return M.post(what, buffers...); });
}

}  // namespace

template <Method& M>
int MessageSlots<M>::post_send(bmi_op_id_t* id, bmi_method_addr* address, const void* buffer,
                               bmi_size_t size, bmi_buffer_type /*type*/, bmi_msg_tag_t tag,
                               void* user, bmi_context_id context, bmi_hint /*hints*/) {
  return post<M>({id, address, Kind::send, tag, user, context}, buffer, size);
}

template <Method& M>
int MessageSlots<M>::post_sendunexpected(bmi_op_id_t* id, bmi_method_addr* address,
                                         const void* buffer, bmi_size_t size,
                                         bmi_buffer_type /*type*/, bmi_msg_tag_t tag, void* user,
                                         bmi_context_id context, bmi_hint /*hints*/) {
  return post<M>({id, address, Kind::send_unexpected, tag, user, context}, buffer, size);
}

template <Method& M>
int MessageSlots<M>::post_send_list(bmi_op_id_t* id, bmi_method_addr* address,
                                    const void* const* buffers, const bmi_size_t* sizes, int count,
                                    bmi_size_t total, bmi_buffer_type /*type*/, bmi_msg_tag_t tag,
                                    void* user, bmi_context_id context, bmi_hint /*hints*/) {
  return post<M>({id, address, Kind::send, tag, user, context}, buffers, sizes, count, total);
}

template <Method& M>
int MessageSlots<M>::post_sendunexpected_list(bmi_op_id_t* id, bmi_method_addr* address,
                                              const void* const* buffers, const bmi_size_t* sizes,
                                              int count, bmi_size_t total, bmi_buffer_type /*type*/,
                                              bmi_msg_tag_t tag, void* user, bmi_context_id context,
                                              bmi_hint /*hints*/) {
  return post<M>({id, address, Kind::send_unexpected, tag, user, context}, buffers, sizes, count,
                 total);
}

// A receive never completes at once, so its size is only ever reported by a test.
template <Method& M>
int MessageSlots<M>::post_recv(bmi_op_id_t* id, bmi_method_addr* address, void* buffer,
                               bmi_size_t size, bmi_size_t* /*actual*/, bmi_buffer_type /*type*/,
                               bmi_msg_tag_t tag, void* user, bmi_context_id context,
                               bmi_hint /*hints*/) {
  return post<M>({id, address, Kind::receive, tag, user, context}, buffer, size);
}

template <Method& M>
int MessageSlots<M>::post_recv_list(bmi_op_id_t* id, bmi_method_addr* address, void* const* buffers,
                                    const bmi_size_t* sizes, int count, bmi_size_t total,
                                    bmi_size_t* /*actual*/, bmi_buffer_type /*type*/,
                                    bmi_msg_tag_t tag, void* user, bmi_context_id context,
                                    bmi_hint /*hints*/) {
  return post<M>({id, address, Kind::receive, tag, user, context}, buffers, sizes, count, total);
}

template <Method& M>
int MessageSlots<M>::testcontext(int count, bmi_op_id_t* ids, int* reported,
                                 bmi_error_code_t* errors, bmi_size_t* sizes, void** users,
                                 int idle_ms, bmi_context_id context) {
  return contained_test(M, ids, count, [&](auto room) {
    return M.test_context(room, {reported, errors, sizes, users}, idle_ms, context);
  });
}

template <Method& M>
int MessageSlots<M>::testunexpected(int count, int* reported, bmi_method_unexpected_info* infos,
                                    int idle_ms) {
  return guarded_test(M, infos, count,
                      [&](auto room) { return M.test_unexpected(room, reported, idle_ms); });
}

template <Method& M>
int MessageSlots<M>::unexpected_free(void* buffer) {
  return guarded([&] { return M.unexpected_free(buffer); });
}

template struct MessageSlots<ib_method>;
template struct MessageSlots<rdma_method>;

}  // namespace sluice::method
