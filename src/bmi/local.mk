# Tests link this with method tables of their own.
noinst_LTLIBRARIES += libbmi-core.la
libbmi_core_la_SOURCES = \
  src/bmi/address_table.cpp src/bmi/address_table.hpp \
  src/bmi/callbacks.hpp \
  src/bmi/completion.cpp \
  src/bmi/error_codes.cpp \
  src/bmi/info.cpp \
  src/bmi/post.cpp \
  src/bmi/running_methods.cpp src/bmi/running_methods.hpp \
  src/bmi/setup.cpp \
  src/bmi/state.cpp src/bmi/state.hpp
EXTRA_DIST += src/bmi/libsluice-bmi.map
