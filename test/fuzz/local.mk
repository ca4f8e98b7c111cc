# Built only by `./dev fuzz`, with Clang.
EXTRA_PROGRAMS += test/fuzz-decoders test/fuzz-engine test/fuzz-handshake test/fuzz-parsers
EXTRA_DIST += test/fuzz/fuzz.hpp test/fuzz/words.dict
fuzz_ldflags = $(RUN_IN_PLACE) -fsanitize=fuzzer

test_fuzz_decoders_SOURCES = test/fuzz/decoders.cpp
test_fuzz_decoders_LDFLAGS = $(fuzz_ldflags)
test_fuzz_decoders_LDADD = libengine.la libsoft.la

test_fuzz_engine_SOURCES = test/fuzz/engine.cpp
test_fuzz_engine_LDFLAGS = $(fuzz_ldflags)
test_fuzz_engine_LDADD = libengine.la libsoft.la

test_fuzz_handshake_SOURCES = test/fuzz/handshake.cpp
test_fuzz_handshake_LDFLAGS = $(fuzz_ldflags)
test_fuzz_handshake_LDADD = libengine.la libsoft.la

test_fuzz_parsers_SOURCES = test/fuzz/parsers.cpp
test_fuzz_parsers_LDFLAGS = $(fuzz_ldflags)
test_fuzz_parsers_LDADD = libengine.la libsoft.la
