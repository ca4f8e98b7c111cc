#include "verbs/device.hpp"

#include <unistd.h>

#include <cerrno>
#include <span>
#include <utility>

#include "base/descriptor.hpp"

namespace sluice::verbs {
namespace {

class DeviceList {
 public:
  DeviceList() : list_{ibv_get_device_list(&count_), ibv_free_device_list} {}

  [[nodiscard]] std::span<ibv_device*> devices() const {
    return {list_.get(), list_ ? static_cast<std::size_t>(count_) : 0};
  }

 private:
  int count_ = 0;
  std::unique_ptr<ibv_device*, void (*)(ibv_device**)> list_;
};

// Before Linux 5.13 a fork would otherwise move the parent's registered pages from under it.
void prepare_for_fork() {
  if (ibv_is_fork_initialized() == IBV_FORK_DISABLED) ibv_fork_init();
}

}  // namespace

int deallocate_window(ibv_mw* window) { return ibv_dealloc_mw(window); }

Result<std::vector<std::string>> Device::names() {
  // libibverbs loads its providers only once, and silently does without those that it cannot open.
  const Status spare = check_spare_descriptors("cannot list the RDMA devices");
  if (!spare) return forward_failure(spare);
  const DeviceList list;
  std::vector<std::string> names;
  for (ibv_device* device : list.devices()) names.emplace_back(ibv_get_device_name(device));
  if (names.empty()) {
    return failure(Errc::no_device,
                   "no RDMA device found; check the driver, and that ibverbs-providers is "
                   "installed (`sluice doctor` says more)");
  }
  return names;
}

Result<std::shared_ptr<Device>> Device::open(std::string_view name, Log& log) {
  prepare_for_fork();
  const DeviceList list;
  for (ibv_device* listed : list.devices()) {
    if (name != ibv_get_device_name(listed)) continue;
    errno = 0;
    ibv_context* context = ibv_open_device(listed);
    if (context == nullptr) return system_failure(errno, text("cannot open {}", name));

    auto device = std::make_shared<Device>(context, std::string{name}, log);
    if (const int code = ibv_query_device(context, &device->limits_); code != 0) {
      return system_failure(code, text("cannot query {}", name));
    }
    device->pd_ = device->own<decltype(pd_)>(ibv_alloc_pd(context));
    if (!device->pd_) return system_failure(errno, text("no protection domain on {}", name));
    return make_nonblocking(context->async_fd).map([&] { return std::move(device); });
  }
  return failure(Errc::no_device, "there is no device {}", name);
}

Device::Device(ibv_context* context, std::string name, Log& log)
    : name_{std::move(name)},
      log_{log},
      iwarp_{context->device->transport_type == IBV_TRANSPORT_IWARP},
      context_{context, {this}} {}

bool Device::is_soft_roce() const {
  constexpr std::uint32_t kSoftRoceVendor = 0xffffff;
  return limits_.vendor_id == kSoftRoceVendor || name_.find("rxe") != std::string::npos;
}

bool Device::has_windows() const {
  constexpr unsigned kType2 = IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B;
  return limits_.max_mw > 0 && (limits_.device_cap_flags & kType2) != 0;
}

bool Device::sends_invalidations() const {
  return (limits_.device_cap_flags & IBV_DEVICE_MEM_MGT_EXTENSIONS) != 0;
}

void Device::abandon() {
  if (std::exchange(abandoned_, true)) return;
  close(context_->async_fd);
  close(context_->cmd_fd);
}

void Device::report_failed_destroy(int code) const noexcept {
  leaks_ = true;
  log_.write(LogLevel::warning, "{} could not release an object (error {}); was it removed?", name_,
             code);
}

}  // namespace sluice::verbs
