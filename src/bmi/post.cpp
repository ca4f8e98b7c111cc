// The calls that post operations and provide their memory. Buffers and sizes are the method's to
// check, since it has to check them for OrangeFS's core anyway.
#include <cstring>

#include "bmi.h"
#include "bmi/state.hpp"

using sluice::bmi::state;

namespace {

template <auto kSlot, class... Arguments>
int post(bmi_op_id_t* id, BMI_addr_t addr, bmi_context_id context, bmi_hint hints,
         Arguments... arguments) {
  if (id == nullptr) return -BMI_EINVAL;
  *id = 0;
  const auto address = state.addresses.use(addr);
  if (!address) [[unlikely]]
    return -BMI_EPROTO;
  if (!state.methods.is_open(context)) [[unlikely]]
    return -BMI_EINVAL;
  return (address->method->*kSlot)(id, address->peer, arguments..., context, hints);
}

}  // namespace

int BMI_post_send(bmi_op_id_t* id, BMI_addr_t dest, const void* buffer, bmi_size_t size,
                  bmi_buffer_type buffer_type, bmi_msg_tag_t tag, void* user_ptr,
                  bmi_context_id context, bmi_hint hints) {
  return post<&bmi_method_ops::post_send>(id, dest, context, hints, buffer, size, buffer_type, tag,
                                          user_ptr);
}

int BMI_post_send_list(bmi_op_id_t* id, BMI_addr_t dest, const void* const* buffers,
                       const bmi_size_t* sizes, int count, bmi_size_t total_size,
                       bmi_buffer_type buffer_type, bmi_msg_tag_t tag, void* user_ptr,
                       bmi_context_id context, bmi_hint hints) {
  return post<&bmi_method_ops::post_send_list>(id, dest, context, hints, buffers, sizes, count,
                                               total_size, buffer_type, tag, user_ptr);
}

int BMI_post_sendunexpected(bmi_op_id_t* id, BMI_addr_t dest, const void* buffer, bmi_size_t size,
                            bmi_buffer_type buffer_type, bmi_msg_tag_t tag, void* user_ptr,
                            bmi_context_id context, bmi_hint hints) {
  return post<&bmi_method_ops::post_sendunexpected>(id, dest, context, hints, buffer, size,
                                                    buffer_type, tag, user_ptr);
}

int BMI_post_sendunexpected_list(bmi_op_id_t* id, BMI_addr_t dest, const void* const* buffers,
                                 const bmi_size_t* sizes, int count, bmi_size_t total_size,
                                 bmi_buffer_type buffer_type, bmi_msg_tag_t tag, void* user_ptr,
                                 bmi_context_id context, bmi_hint hints) {
  return post<&bmi_method_ops::post_sendunexpected_list>(
      id, dest, context, hints, buffers, sizes, count, total_size, buffer_type, tag, user_ptr);
}

int BMI_post_recv(bmi_op_id_t* id, BMI_addr_t src, void* buffer, bmi_size_t expected_size,
                  bmi_size_t* actual_size, bmi_buffer_type buffer_type, bmi_msg_tag_t tag,
                  void* user_ptr, bmi_context_id context, bmi_hint hints) {
  return post<&bmi_method_ops::post_recv>(id, src, context, hints, buffer, expected_size,
                                          actual_size, buffer_type, tag, user_ptr);
}

int BMI_post_recv_list(bmi_op_id_t* id, BMI_addr_t src, void* const* buffers,
                       const bmi_size_t* sizes, int count, bmi_size_t total_expected_size,
                       bmi_size_t* total_actual_size, bmi_buffer_type buffer_type,
                       bmi_msg_tag_t tag, void* user_ptr, bmi_context_id context, bmi_hint hints) {
  return post<&bmi_method_ops::post_recv_list>(id, src, context, hints, buffers, sizes, count,
                                               total_expected_size, total_actual_size, buffer_type,
                                               tag, user_ptr);
}

void* BMI_memalloc(BMI_addr_t addr, bmi_size_t size, bmi_op_type send_recv) {
  const auto address = state.addresses.use(addr);
  if (!address || size < 0) return nullptr;
  void* buffer = address->method->memalloc(size, send_recv);
  return buffer == nullptr ? nullptr : std::memset(buffer, 0, static_cast<std::size_t>(size));
}

int BMI_memfree(BMI_addr_t addr, void* buffer, bmi_size_t size, bmi_op_type send_recv) {
  const auto address = state.addresses.use(addr);
  return address ? address->method->memfree(buffer, size, send_recv) : -BMI_EINVAL;
}

int BMI_unexpected_free(BMI_addr_t addr, void* buffer) {
  const auto address = state.addresses.use(addr);
  return address ? address->method->unexpected_free(buffer) : -BMI_EINVAL;
}
