lib_LTLIBRARIES += libsluice-preload.la
libsluice_preload_la_SOURCES = \
  src/preload/overwrite.cpp src/preload/overwrite.hpp \
  src/preload/take_over.cpp
libsluice_preload_la_LDFLAGS = -avoid-version -Wl,-z,initfirst \
  -Wl,--version-script=$(srcdir)/src/preload/libsluice-preload.map
libsluice_preload_la_LIBADD = libsluice.la
EXTRA_DIST += src/preload/libsluice-preload.map
