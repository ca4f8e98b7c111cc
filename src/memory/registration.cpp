#include "memory/registration.hpp"

#include <cerrno>
#include <utility>

#include "memory/mapping.hpp"

namespace sluice::memory {
namespace {

unsigned flags_for(Access access) {
  switch (access) {
    case Access::read:
      break;
    case Access::local_write:
      return IBV_ACCESS_LOCAL_WRITE;
    case Access::bindable:
      return IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND;
    case Access::remote_write:
      return IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
  }
  return 0;
}

Failure shortage(const verbs::Device& device, const PinBudget& budget, std::size_t bytes) {
  return failure(Errc::no_memory,
                 "cannot register {} on {}: {} is pinned already and {} may be; raise pinned_limit "
                 "or RLIMIT_MEMLOCK (ulimit -l, or LimitMEMLOCK= in the service unit)",
                 size_text(bytes), device.name(), size_text(budget.used()),
                 size_text(budget.limit()));
}

}  // namespace

Result<std::shared_ptr<Registration>> Registration::create(const Domain& domain, PinBudget& budget,
                                                           PinUse use, Span span, Access access) {
  const std::shared_ptr<verbs::Device>& device = domain.device();
  if (device->abandoned()) return failure(Errc::reset, "the device stayed with the parent process");
  auto registration = std::make_shared<Registration>(device, budget, use);
  const std::size_t bytes = pinned_size(span);
  if (!budget.charge(use, bytes)) return shortage(*device, budget, bytes);
  registration->charge_ = bytes;

  // libibverbs drops this flag where the kernel lacks it.
  const unsigned ordering = domain.relaxes_ordering() ? unsigned{IBV_ACCESS_RELAXED_ORDERING} : 0;
  errno = 0;
  registration->region_ = device->own<verbs::MrHandle>(
      ibv_reg_mr_iova2(device->protection_domain(), span.data(), span.size(), address_of(span),
                       flags_for(access) | ordering));
  if (registration->region_) return registration;

  const int error_number = errno;
  registration.reset();
  if (error_number != ENOMEM && error_number != EPERM) {
    return system_failure(error_number,
                          text("cannot register {} on {}", size_text(bytes), device->name()));
  }
  budget.note_refusal(bytes);
  return shortage(*device, budget, bytes);
}

Registration::Registration(std::shared_ptr<verbs::Device> device, PinBudget& budget, PinUse use)
    : device_{std::move(device)}, budget_{budget}, use_{use} {}

Registration::~Registration() {
  region_.reset();
  budget_.refund(use_, charge_);
}

}  // namespace sluice::memory
