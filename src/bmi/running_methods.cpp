#include "bmi/running_methods.hpp"

#include <bit>

namespace sluice::bmi {

int RunningMethods::start(const bmi_method_ops& method, bmi_method_addr* listen_addr, int flags,
                          char* options) {
  const std::size_t id = count_;
  methods_[id] = &method;
  if (listen_addr != nullptr) listen_addr->method_type = static_cast<int>(id);
  if (const int rc = method.initialize(listen_addr, static_cast<int>(id), flags, options); rc < 0) {
    return bmi_errno_to_pvfs(rc);
  }
  for (bmi_context_id context = 0; context < BMI_MAX_CONTEXTS; ++context) {
    if (const int rc = is_open(context) ? method.open_context(context) : 0; rc < 0) {
      method.finalize();
      return bmi_errno_to_pvfs(rc);
    }
  }
  count_ = id + 1;
  return 0;
}

void RunningMethods::stop_all() {
  for (const bmi_method_ops* method : all()) method->finalize();
  count_ = 0;
  last_busy_ = 0;
}

int RunningMethods::open_context(bmi_context_id& context) {
  const bmi_context_id lowest_free = std::countr_one(open_contexts_.load());
  if (lowest_free == BMI_MAX_CONTEXTS) return -BMI_EBUSY;

  const auto methods = all();
  for (std::size_t i = 0; i < methods.size(); ++i) {
    if (const int rc = methods[i]->open_context(lowest_free); rc < 0) {
      for (const bmi_method_ops* opened : methods.first(i)) opened->close_context(lowest_free);
      return bmi_errno_to_pvfs(rc);
    }
  }
  open_contexts_ |= bit(lowest_free);
  context = lowest_free;
  return 0;
}

void RunningMethods::close_context(bmi_context_id context) {
  if (!is_open(context)) return;
  open_contexts_ &= ~bit(context);
  for (const bmi_method_ops* method : all()) method->close_context(context);
}

const bmi_method_ops* RunningMethods::owner_of(bmi_op_id_t id) const {
  const auto methods = all();
  if (methods.empty() || id <= 0) return nullptr;
  if (methods.size() == 1) return methods.front();

  if (id % bmi_op_id_t{alignof(method_op_head)} != 0) return nullptr;
  const auto* head = std::bit_cast<const method_op_head*>(id);
  return head->op_id == id && head->addr != nullptr ? owner_of(*head->addr) : nullptr;
}

}  // namespace sluice::bmi
