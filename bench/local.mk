noinst_PROGRAMS += bench/micro
bench_micro_SOURCES = bench/micro.cpp
bench_micro_LDFLAGS = $(RUN_IN_PLACE)
bench_micro_LDADD = libengine.la libsoft.la $(BENCHMARK_LIBS)
