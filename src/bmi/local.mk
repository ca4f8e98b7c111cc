bmi_sources = \
  src/bmi/address_table.cpp src/bmi/address_table.hpp \
  src/bmi/callbacks.hpp \
  src/bmi/completion.cpp \
  src/bmi/error_codes.cpp \
  src/bmi/info.cpp \
  src/bmi/post.cpp \
  src/bmi/running_methods.cpp src/bmi/running_methods.hpp \
  src/bmi/setup.cpp \
  src/bmi/state.cpp src/bmi/state.hpp
EXTRA_DIST += $(bmi_sources)

# Tests link this with method tables of their own.
noinst_LTLIBRARIES += libbmi-core.la
nodist_libbmi_core_la_SOURCES = units/bmi.cpp

lib_LTLIBRARIES += libsluice-bmi.la
libsluice_bmi_la_SOURCES =
# Names a C++ source, which need not exist, so that the C++ driver links.
nodist_EXTRA_libsluice_bmi_la_SOURCES = link-as-cxx.cpp
libsluice_bmi_la_LDFLAGS = -version-info 0:0:0 \
  -Wl,--version-script=$(srcdir)/src/bmi/libsluice-bmi.map
libsluice_bmi_la_LIBADD = libbmi-core.la libsluice.la
EXTRA_DIST += src/bmi/libsluice-bmi.map
