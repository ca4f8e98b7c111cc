bin_PROGRAMS += sluice
sluice_SOURCES = src/cli/main.cpp
sluice_LDADD = libcli.la

# Everything but the command line, so that tests can link it.
noinst_LTLIBRARIES += libcli.la
libcli_la_SOURCES = \
  src/cli/failure.hpp \
  src/cli/libraries.cpp src/cli/libraries.hpp
