lib_LTLIBRARIES += libsluice-preload.la
libsluice_preload_la_SOURCES = \
  src/host/overwrite.cpp \
  src/host/stock_table.cpp \
  src/preload/complain.hpp \
  src/preload/hooks.cpp \
  src/preload/kernel_buffers.cpp \
  src/preload/loaded_object.cpp src/preload/loaded_object.hpp \
  src/preload/method_list.cpp src/preload/method_list.hpp \
  src/preload/take_over.cpp src/preload/take_over.hpp
# It is loaded into programs that do not know where libsluice is.
libsluice_preload_la_LDFLAGS = -avoid-version -Wl,-z,initfirst -Wl,-rpath,'$$ORIGIN' \
  -Wl,--version-script=$(srcdir)/src/preload/libsluice-preload.map
libsluice_preload_la_LIBADD = libsluice.la
EXTRA_DIST += src/preload/libsluice-preload.map
