method_sources = \
  src/method/address.hpp \
  src/method/guarded.hpp \
  src/method/instance.cpp \
  src/method/instance.hpp \
  src/method/loans.cpp \
  src/method/loans.hpp \
  src/method/method.cpp \
  src/method/method.hpp \
  src/method/method_addresses.cpp \
  src/method/method_contexts.cpp \
  src/method/method_operations.cpp \
  src/method/process.cpp \
  src/method/process.hpp

# A unit of their own: see message_slots.hpp.
slots_sources = \
  src/method/message_slots.cpp \
  src/method/message_slots.hpp \
  src/method/method_posts.cpp \
  src/method/method_tests.cpp \
  src/method/method_waiting.cpp

# What the library exports. A program that links the engine must not get these too.
export_sources = \
  src/method/public_api.cpp \
  src/method/tables.cpp
