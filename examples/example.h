/* What the example client and server share. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <bmi.h>
#include <stdio.h>
#include <stdlib.h>

enum { WAIT_MS = 100 };

static inline int check(int status, const char* what) {
  if (status >= 0) return status;
  fprintf(stderr, "%s: %s\n", what, bmi_status_string(status));
  exit(EXIT_FAILURE);
}

/* Waits for an operation and returns its error code. A post that succeeded at once leaves id 0. */
static inline bmi_error_code_t await(bmi_op_id_t id, bmi_context_id context, bmi_size_t* size) {
  bmi_error_code_t error = 0;
  for (int done = id == 0; !done;) {
    check(BMI_test(id, &done, &error, size, NULL, WAIT_MS, context), "BMI_test");
  }
  return error;
}

#endif
