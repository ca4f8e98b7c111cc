#include "verbs/device.hpp"

#include <unistd.h>

#include <cerrno>
#include <fstream>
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

std::optional<unsigned> numa_node_of(const ibv_device& device) {
  int node = -1;  // As the file says on a host with one.
  const bool read =
      static_cast<bool>(std::ifstream{text("{}/device/numa_node", device.ibdev_path)} >> node);
  return read && node >= 0 ? std::optional<unsigned>{node} : std::nullopt;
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
    auto device = std::make_shared<Device>(name, log);
    return device->set_up(*listed).map([&] { return std::move(device); });
  }
  return failure(Errc::no_device, "there is no device {}", name);
}

Status Device::set_up(ibv_device& listed) {
  errno = 0;
  context_ = own<decltype(context_)>(ibv_open_device(&listed));
  if (!context_) return system_failure(errno, text("cannot open {}", name_));
  if (const int code = ibv_query_device(context(), &limits_); code != 0) {
    return system_failure(code, text("cannot query {}", name_));
  }
  iwarp_ = listed.transport_type == IBV_TRANSPORT_IWARP;
  numa_node_ = numa_node_of(listed);
  provider_ = identify_provider(limits_, name_);
  if (!has_windows()) provider_.features.remove(Feature::window);
  if ((limits_.device_cap_flags & IBV_DEVICE_MEM_MGT_EXTENSIONS) == 0) {
    provider_.features.remove(Feature::invalidate);
  }
  // A peer that objected to one would end the connection, and no completion would say why.
  if (iwarp_) provider_.features.remove(Feature::empty_write);
  trust_provider();

  pd_ = own<decltype(pd_)>(ibv_alloc_pd(context()));
  if (!pd_) return system_failure(errno, text("no protection domain on {}", name_));
  return make_nonblocking(context_->async_fd);
}

bool Device::has_windows() const {
  constexpr unsigned kType2 = IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B;
  return (limits_.max_mw > 0 || !provider_.counts_windows) &&
         (limits_.device_cap_flags & kType2) != 0;
}

void Device::share_features(FeatureRecords& records) {
  record_ = records.try_emplace(name_, record_).first->second;
  trust_provider();  // Another card may have had this name.
}

void Device::trust_provider() {
  for (std::size_t index = 0; index < kFeatureCount; ++index) {
    const auto feature = static_cast<Feature>(index);
    if (std::atomic<Standing>& standing = record_->standing(feature);
        standing != Standing::dropped) {
      standing = provider_.features.has(feature) ? Standing::used : Standing::untrusted;
    }
  }
}

void Device::trust(Feature feature) {
  Standing expected = Standing::untrusted;
  record_->standing(feature).compare_exchange_strong(expected, Standing::used);
}

void Device::drop(Feature feature, std::string_view why) {
  if (!uses(feature)) return;
  record_->standing(feature) = Standing::dropped;
  log_.write(LogLevel::warning, "{} will do without {} from now on: {}", name_, name_of(feature),
             why);
}

bool Device::on_failed(Feature feature, ibv_wc_status status) {
  switch (status) {
    case IBV_WC_WR_FLUSH_ERR:
    case IBV_WC_RETRY_EXC_ERR:
    case IBV_WC_RNR_RETRY_EXC_ERR:
    case IBV_WC_RESP_TIMEOUT_ERR:
    case IBV_WC_FATAL_ERR:
      return false;
    case IBV_WC_REM_INV_REQ_ERR:
    case IBV_WC_REM_ACCESS_ERR:
    case IBV_WC_REM_OP_ERR:
      if (feature == Feature::inline_data) return false;  // The peer cannot tell how it was sent.
      break;
    case IBV_WC_LOC_QP_OP_ERR:
      if (is_soft_roce() && record_->proven.has(feature)) return false;  // Its link is down.
      break;
    default:
      break;
  }
  drop(feature, ibv_wc_status_str(status));
  return feature != Feature::none;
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
