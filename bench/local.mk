noinst_PROGRAMS += bench/micro
bench_micro_SOURCES = bench/micro.cpp
bench_micro_LDFLAGS = $(RUN_IN_PLACE)
bench_micro_LDADD = libengine.la libsoft.la $(BENCHMARK_LIBS)

noinst_PROGRAMS += bench/costs
bench_costs_SOURCES = bench/costs.cpp bench/loopback.hpp bench/scaling.cpp
bench_costs_LDFLAGS = $(RUN_IN_PLACE)
bench_costs_LDADD = libcli.la libengine.la libsluice-bmi.la libsluice.la $(BENCHMARK_LIBS)

noinst_PROGRAMS += bench/stream
bench_stream_SOURCES = bench/stream.cpp
bench_stream_LDFLAGS = $(RUN_IN_PLACE)
bench_stream_LDADD = libcli.la libengine.la libsluice-bmi.la libsluice.la

if BUILD_CONFORMANCE
noinst_LTLIBRARIES += bench/turnaround.la
bench_turnaround_la_SOURCES = bench/turnaround.cpp
bench_turnaround_la_LDFLAGS = -module -avoid-version -rpath /nowhere

noinst_PROGRAMS += bench/floor
bench_floor_SOURCES = bench/floor.cpp bench/least_method.cpp bench/least_method.hpp \
  bench/plain_verbs.hpp bench/turns.hpp
bench_floor_LDFLAGS = $(RUN_IN_PLACE)
bench_floor_LDADD = test/libsoft-rig.la $(bench_stream_LDADD) $(CONFORMANCE_LIBS)

# Only on request, so that a user's build needs no UCX.
EXTRA_PROGRAMS += bench/beside-ucx
bench_beside_ucx_SOURCES = bench/beside_ucx.cpp bench/least_method.cpp
bench_beside_ucx_LDFLAGS = $(RUN_IN_PLACE)
bench_beside_ucx_LDADD = $(bench_floor_LDADD) -lucp -lucs

noinst_PROGRAMS += bench/idle
bench_idle_SOURCES = bench/idle.cpp bench/least_method.cpp
bench_idle_LDFLAGS = $(RUN_IN_PLACE)
bench_idle_LDADD = $(bench_floor_LDADD)

noinst_PROGRAMS += bench/requests
bench_requests_SOURCES = bench/requests.cpp
bench_requests_LDFLAGS = $(RUN_IN_PLACE)
bench_requests_LDADD = $(bench_floor_LDADD)

noinst_PROGRAMS += bench/writers
bench_writers_SOURCES = bench/writers.cpp
bench_writers_LDFLAGS = $(RUN_IN_PLACE)
bench_writers_LDADD = $(bench_floor_LDADD)
endif
