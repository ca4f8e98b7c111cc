foundation_sources = \
  src/base/assert.cpp \
  src/base/assert.hpp \
  src/base/runtime.hpp \
  src/base/bmi_address.cpp \
  src/base/bmi_address.hpp \
  src/base/clock.hpp \
  src/base/counters.cpp \
  src/base/counters.hpp \
  src/base/descriptor.cpp \
  src/base/descriptor.hpp \
  src/base/error.cpp \
  src/base/error.hpp \
  src/base/histogram.hpp \
  src/base/immovable.hpp \
  src/base/ip_address.cpp \
  src/base/ip_address.hpp \
  src/base/keys.cpp \
  src/base/keys.hpp \
  src/base/list.hpp \
  src/base/log.cpp \
  src/base/log.hpp \
  src/base/object_pool.hpp \
  src/base/option_syntax.cpp \
  src/base/option_syntax.hpp \
  src/base/option_values.hpp \
  src/base/options.cpp \
  src/base/options.hpp \
  src/base/stable_sort.hpp \
  src/base/text.cpp \
  src/base/text.hpp \
  src/base/timers.cpp \
  src/base/timers.hpp \
  src/base/uncancellable.hpp \
  src/memory/buffer_list.cpp \
  src/memory/buffer_list.hpp \
  src/verbs/device.cpp \
  src/verbs/device.hpp \
  src/verbs/features.cpp \
  src/verbs/features.hpp \
  src/verbs/inheritance.cpp \
  src/verbs/inheritance.hpp \
  src/verbs/port.cpp \
  src/verbs/port.hpp \
  src/verbs/port_addresses.cpp \
  src/verbs/port_addresses.hpp \
  src/verbs/port_table.cpp \
  src/verbs/port_table.hpp \
  src/verbs/providers.cpp \
  src/verbs/providers.hpp \
  src/verbs/queue_pair.cpp \
  src/verbs/queue_pair.hpp \
  src/verbs/status.cpp \
  src/verbs/status.hpp

data_path_sources = \
  src/wire/bytes.hpp \
  src/wire/dialect.hpp \
  src/wire/handshake.cpp \
  src/wire/handshake.hpp \
  src/wire/message.cpp \
  src/wire/message.hpp \
  src/wire/proof.cpp \
  src/wire/proof.hpp \
  src/wire/rails.cpp \
  src/wire/rails.hpp \
  src/memory/domain.cpp \
  src/memory/domain.hpp \
  src/memory/exposure.cpp \
  src/memory/exposure.hpp \
  src/memory/fair_shares.hpp \
  src/memory/heap.cpp \
  src/memory/heap.hpp \
  src/memory/lock_limit.cpp \
  src/memory/lock_limit.hpp \
  src/memory/mapping.cpp \
  src/memory/mapping.hpp \
  src/memory/pin_budget.cpp \
  src/memory/pin_budget.hpp \
  src/memory/pool.cpp \
  src/memory/pool.hpp \
  src/memory/registration.cpp \
  src/memory/registration.hpp \
  src/memory/source.cpp \
  src/memory/source.hpp \
  src/memory/target.cpp \
  src/memory/target.hpp \
  src/adapter/adapter.cpp \
  src/adapter/adapter.hpp \
  src/adapter/adapter_events.cpp \
  src/adapter/adapter_set.cpp \
  src/adapter/adapter_set.hpp \
  src/adapter/buffer_bank.cpp \
  src/adapter/buffer_bank.hpp \
  src/adapter/completion_queue.cpp \
  src/adapter/completion_queue.hpp \
  src/adapter/mothballs.hpp \
  src/adapter/port_readings.cpp \
  src/adapter/queue_pair.cpp \
  src/adapter/queue_pair.hpp \
  src/adapter/queue_user.hpp \
  src/adapter/receive_queue.cpp \
  src/adapter/receive_queue.hpp \
  src/adapter/shared_receives.cpp \
  src/adapter/shared_receives.hpp \
  src/adapter/work_id.hpp \
  src/link/bulk_write.cpp \
  src/link/bulk_write.hpp \
  src/link/credits.hpp \
  src/link/farewell.hpp \
  src/link/link.cpp \
  src/link/link.hpp \
  src/link/link_life.cpp \
  src/link/link_state.hpp \
  src/link/liveness.hpp \
  src/link/send_queue.cpp \
  src/link/send_queue.hpp \
  src/link/send_window.hpp \
  src/link/stall_meter.cpp \
  src/link/stall_meter.hpp \
  src/link/trace.cpp \
  src/link/trace.hpp \
  src/link/work_request.hpp \
  src/session/connection.hpp \
  src/session/listener.hpp \
  src/session/native_session.hpp \
  src/session/outage.hpp \
  src/session/pace.cpp \
  src/session/pace.hpp \
  src/session/rail.cpp \
  src/session/rail.hpp \
  src/session/rail_health.hpp \
  src/session/rail_planner.cpp \
  src/session/rail_planner.hpp \
  src/session/rail_set.cpp \
  src/session/rail_set.hpp \
  src/session/rail_upkeep.cpp \
  src/session/replay_log.cpp \
  src/session/replay_log.hpp \
  src/session/resumable_session.cpp \
  src/session/resumable_session.hpp \
  src/session/resumption.cpp \
  src/session/routes.cpp \
  src/session/routes.hpp \
  src/session/session_state.hpp \
  src/session/session.cpp \
  src/session/session.hpp \
  src/session/side_rail.cpp \
  src/session/side_rail.hpp \
  src/session/stock_session.hpp \
  src/protocol/answer_times.hpp \
  src/protocol/backlog.cpp \
  src/protocol/backlog.hpp \
  src/protocol/engine_context.hpp \
  src/protocol/connector.hpp \
  src/protocol/early_copy.cpp \
  src/protocol/early_copy.hpp \
  src/protocol/engine.cpp \
  src/protocol/engine.hpp \
  src/protocol/gaps.hpp \
  src/protocol/grant_budget.cpp \
  src/protocol/grant_budget.hpp \
  src/protocol/inbound.cpp \
  src/protocol/inbound.hpp \
  src/protocol/inbox.cpp \
  src/protocol/inbox.hpp \
  src/protocol/job.hpp \
  src/protocol/mailroom.cpp \
  src/protocol/mailroom.hpp \
  src/protocol/match_table.cpp \
  src/protocol/match_table.hpp \
  src/protocol/observer.hpp \
  src/protocol/operation.cpp \
  src/protocol/operation.hpp \
  src/protocol/outbound.cpp \
  src/protocol/outbound.hpp \
  src/protocol/outbox.cpp \
  src/protocol/outbox.hpp \
  src/protocol/peer.cpp \
  src/protocol/peer.hpp \
  src/protocol/peer_life.cpp \
  src/protocol/peer_table.cpp \
  src/protocol/peer_table.hpp \
  src/protocol/read_ahead.cpp \
  src/protocol/read_ahead.hpp \
  src/protocol/scheduler.cpp \
  src/protocol/scheduler.hpp \
  src/protocol/share.cpp \
  src/protocol/share.hpp \
  src/protocol/transfer.cpp \
  src/protocol/transfer.hpp \
  src/progress/attendance.hpp \
  src/progress/crew.cpp \
  src/progress/crew.hpp \
  src/progress/futex.cpp \
  src/progress/futex.hpp \
  src/progress/shared_engine.cpp \
  src/progress/shared_engine.hpp \
  src/progress/spin.hpp \
  src/progress/thread.cpp \
  src/progress/thread.hpp \
  src/progress/wakers.cpp \
  src/progress/wakers.hpp

include src/connect/local.mk
include src/host/local.mk
include src/method/local.mk

EXTRA_DIST += $(foundation_sources) $(data_path_sources) $(connect_sources) $(host_sources) \
  $(loader_sources) $(method_sources) $(slots_sources) $(export_sources)

engine_sources = $(data_path_sources) $(host_sources) $(method_sources)

# Everything below the C tables. Tests link these very objects, with the soft adapter.
noinst_LTLIBRARIES += libengine.la
nodist_libengine_la_SOURCES = units/engine.cpp units/connect.cpp units/foundation.cpp \
  units/loader.cpp units/slots.cpp
libengine_la_LIBADD = $(EV_LIBS) $(SODIUM_LIBS)

lib_LTLIBRARIES += libsluice.la
nodist_libsluice_la_SOURCES = units/export.cpp
libsluice_la_LIBADD = libengine.la $(RDMACM_LIBS) $(VERBS_LIBS)
# It is never unloaded: its fork handlers, and a name lookup that was left behind, outlive finalize.
libsluice_la_LDFLAGS = -version-info 0:0:0 -Wl,-z,nodelete \
  -Wl,--version-script=$(srcdir)/src/method/libsluice.map
EXTRA_libsluice_la_DEPENDENCIES = src/method/libsluice.map
EXTRA_DIST += src/method/libsluice.map
