// Preloaded into a client, it widens the moment between the receive for an answer and the request.
#include <dlfcn.h>
#include <unistd.h>

#include "bmi.h"

int BMI_post_sendunexpected_list(bmi_op_id_t* id, BMI_addr_t dest, const void* const* buffers,
                                 const bmi_size_t* sizes, int count, bmi_size_t total_size,
                                 bmi_buffer_type buffer_type, bmi_msg_tag_t tag, void* user_ptr,
                                 bmi_context_id context, bmi_hint hints) {
  static const auto next =
      reinterpret_cast<decltype(&BMI_post_sendunexpected_list)>(dlsym(RTLD_NEXT, __func__));
  usleep(50'000);
  return next(id, dest, buffers, sizes, count, total_size, buffer_type, tag, user_ptr, context,
              hints);
}
