/* What Sluice offers beyond BMI: its version, its counters, its option list and loans of memory.
 * Every function may be called from any thread, whether or not a method is running. */
#ifndef SLUICE_H
#define SLUICE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

struct bmi_method_ops;

/* The release, such as "0.1.0". */
const char* sluice_version(void);

/* The method table for "ib" or "rdma", else NULL. Unlike the symbols bmi_ib_ops and bmi_rdma_ops,
 * a program's own tables cannot take its place. */
const struct bmi_method_ops* sluice_method(const char* scheme);

enum sluice_counter_kind {
  SLUICE_TOTAL = 0, /* only grows */
  SLUICE_LEVEL = 1, /* how much there is now */
  SLUICE_PEAK = 2   /* the most there has been */
};

struct sluice_counter {
  const char* name; /* static, such as "deferred_posts" */
  const char* help; /* static, one line */
  uint64_t value;
  enum sluice_counter_kind kind;
};

/* Fills in up to `capacity` counters of this process and returns how many exist. Values cover both
 * schemes, from the time each was initialised. Later releases may add counters. */
size_t sluice_counters(struct sluice_counter* counters, size_t capacity);

/* Stores one counter's value and returns 0, or returns -1 if there is none of that name. */
int sluice_counter_value(const char* name, uint64_t* value);

struct sluice_option {
  const char* key;           /* all three are static */
  const char* default_value; /* as it would be typed; empty if chosen at run time */
  const char* help;
};

/* Fills in up to `capacity` of the keys that SLUICE_OPTIONS takes and returns how many exist. */
size_t sluice_options(struct sluice_option* options, size_t capacity);

/* Promises that this writable memory keeps its pages until it is reclaimed: it is not freed,
 * unmapped or discarded. Messages within it then cost as little as those in buffers from
 * BMI_memalloc. A peer still reaches only the bytes of its own message. Returns 0, or -1 if the
 * range is empty, overlaps another loan, or cannot be noted. Lend at most 64 MiB at a time, since a
 * larger loan has no effect. */
int sluice_lend_memory(void* start, size_t bytes);

/* Ends the loan that starts there and returns 0, or returns -1 if there is none. */
int sluice_reclaim_memory(void* start);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
