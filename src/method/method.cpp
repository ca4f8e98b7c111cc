#include "method/method.hpp"

#include <syslog.h>

#include <cerrno>
#include <cstdlib>
#include <utility>

#include "base/uncancellable.hpp"
#include "host/callbacks.hpp"
#include "host/stock_table.hpp"
#include "method/process.hpp"

namespace sluice::method {
namespace {

std::string_view or_empty(const char* maybe) { return maybe == nullptr ? "" : maybe; }

}  // namespace

int Method::initialize(const void* caller, const bmi_method_ops& table,
                       bmi_method_addr* listen_address, int method_id, int flags, char* options) {
  // The core never drops the listen address; it is the method's to free.
  const std::unique_ptr<Address> listen{
      listen_address == nullptr ? nullptr : &Address::from(*listen_address)};
  if (instance_ != nullptr) return refuse("initialize: the method is running already");

  const auto host = host::HostObject::containing(caller);
  if (!host) return fail_to_start(host.error());
  host::adopt(*host);
  const auto stock = host->keep_stock_if_old(table);
  if (!stock) return fail_to_start(stock.error());
  if (*stock != nullptr) {
    // A listen address was looked up by Sluice, and would mean nothing to the stock method.
    if (listen) return fail_to_start({Errc::invalid_argument, host::kTooOld});
    host::write_to_log(LogLevel::info, text("{} keeps the stock bmi_{}: {}",
                                            program_invocation_name, scheme_.name, host::kTooOld));
    return (*stock)->initialize(nullptr, method_id, flags, options);
  }

  method_id_ = method_id;
  if (const Status started = start(listen.get(), flags, options); !started) {
    return fail_to_start(started.error());
  }
  watch_fork_and_exit();
  return 0;
}

int Method::fail_to_start(const Error& error) const {
  host::write_to_log(LogLevel::error, text("cannot start {}://: {}", scheme_.name, error.message));
  return host::to_bmi(error.code);
}

Status Method::start(Address* listen_address, int flags, const char* options) {
  std::optional<Listening> listening;
  if ((flags & BMI_INIT_SERVER) != 0) {
    if (listen_address == nullptr || !listen_address->destination()) {
      return failure(Errc::invalid_argument, "a server needs an address to listen on");
    }
    listening = {*listen_address->destination(), (flags & BMI_TCP_BIND_SPECIFIC) != 0};
  }
  auto parsed = parse_options(or_empty(options), or_empty(secure_getenv("SLUICE_OPTIONS")));
  if (!parsed) return forward_failure(parsed);
  auto keyed = with_keys(std::move(parsed->options));
  if (!keyed) return forward_failure(keyed);
  auto upcalls = host::makes_exchanges() ? host::Upcalls::find() : std::nullopt;
  if (!upcalls) return forward_failure(upcalls);

  const std::scoped_lock lock{lifecycle_mutex()};
  auto started = Instance::start(scheme_, std::move(*keyed), std::move(listening));
  if (!started) return forward_failure(started);
  Log& log = (*started)->log();
  for (const std::string& warning : parsed->warnings) log.write(LogLevel::warning, "{}", warning);
  // A substitution that fails is silent, so inside OrangeFS one that works says so.
  if (log.shows(host::inside_orangefs() ? LogLevel::warning : LogLevel::info)) {
    host::write_to_log(LogLevel::info, text("Sluice {} has taken over bmi_{} ({})", PACKAGE_VERSION,
                                            scheme_.name, (*started)->port_name()));
  }

  // Last, so that nothing can fail once the method is running.
  instance_ = started->release();
  upcalls_ = std::move(*upcalls);
  turns_ = {};
  takes_turns_ = false;
  wakes_for_unexpected_ = true;
  return {};
}

int Method::finalize() {
  const std::scoped_lock lock{lifecycle_mutex()};
  open_contexts_ = 0;
  Instance::stop(std::unique_ptr<Instance>{std::exchange(instance_, nullptr)});
  upcalls_.reset();
  return 0;
}

void Method::strand() {
  if (instance_ == nullptr) return;
  open_contexts_ = 0;
  instance_ = nullptr;
  owes_explanation_ = true;
}

// Not at the fork, since most children only exec. A daemon has no standard error to be told on.
void Method::explain_if_stranded() const {
  constexpr auto kExplanation =
      "a forked child cannot go on using RDMA before Linux 5.13; keep the program in the "
      "foreground, as `pvfs2fuse -f` does";
  if (!owes_explanation_.exchange(false)) return;
  host::write_to_log(LogLevel::error, kExplanation);
  syslog(LOG_ERR, "sluice: %s", kExplanation);
}

int Method::refuse(const char* flaw, Errc code) const {
  const Uncancellable uncancellable;
  explain_if_stranded();
  if (instance_ == nullptr) return host::to_bmi(Errc::network_down);
  const std::scoped_lock lock{instance_->shared()};  // A fork must not find the log's lock held.
  return refuse_under_lock(flaw, code);
}

int Method::refuse_under_lock(const char* flaw, Errc code) const {
  instance_->log().write(LogLevel::warning, "{}", flaw);
  return host::to_bmi(code);
}

int Method::set_info(int option, void* parameter) {
  switch (option) {
    case BMI_DROP_ADDR:
      if (parameter == nullptr) return host::to_bmi(Errc::invalid_argument);
      drop(*static_cast<bmi_method_addr*>(parameter));
      break;
    case BMI_FORCEFUL_CANCEL_MODE:
      if (instance_ != nullptr) {
        const std::scoped_lock lock{instance_->shared()};
        instance_->engine().cancel_forcefully();
      }
      break;
    case BMI_TCP_CHECK_UNEXPECTED:
      if (parameter == nullptr) return host::to_bmi(Errc::invalid_argument);
      wakes_for_unexpected_ = *static_cast<const int*>(parameter) != 0;
      break;
    default:
      break;
  }
  return 0;
}

int Method::get_info(int option, void* parameter) {
  if (parameter == nullptr) return host::to_bmi(Errc::invalid_argument);
  switch (option) {
    case BMI_CHECK_MAXSIZE:
      *static_cast<int*>(parameter) = wire::kLargestTransfer;
      return 0;
    case BMI_GET_UNEXP_SIZE:
      *static_cast<int*>(parameter) = wire::kEagerBytes;
      return 0;
    case BMI_DROP_ADDR_QUERY: {
      auto& query = *static_cast<method_drop_addr_query*>(parameter);
      query.response = query.addr != nullptr && may_drop(Address::from(*query.addr)) ? 1 : 0;
      return 0;
    }
    default:
      return -BMI_ENOSYS;
  }
}

void* Method::memalloc(bmi_size_t size) {
  if (instance_ == nullptr || size < 0) {
    explain_if_stranded();
    return nullptr;
  }
  return instance_->engine().heap().allocate(static_cast<std::size_t>(size)).release();
}

int Method::memfree(void* buffer) {
  if (instance_ != nullptr && instance_->engine().heap().release(static_cast<std::byte*>(buffer))) {
    return 0;
  }
  return refuse("memfree: the buffer is not from BMI_memalloc, or was freed before");
}

}  // namespace sluice::method
