/* Answers each request with its text in capitals, until one says "stop".
 *
 *   cc server.c -o server $(pkg-config --cflags --libs sluice-bmi)
 *   ./server bmi_ib ib://localhost:3335
 */
#include <ctype.h>
#include <string.h>

#include "example.h"

/* Returns 0 if the request was to stop. */
static int answer(const struct BMI_unexpected_info* request, bmi_context_id context) {
  unsigned char* text = request->buffer;
  bmi_size_t size = request->size;
  const int go_on = size != 4 || memcmp(text, "stop", 4) != 0;
  for (bmi_size_t i = 0; i < size; ++i) text[i] = (unsigned char)toupper(text[i]);

  bmi_op_id_t id = 0;
  int status = BMI_post_send(&id, request->addr, text, size, BMI_EXT_ALLOC, request->tag, NULL,
                             context, NULL);
  if (status >= 0) status = await(id, context, &size);
  if (status < 0) fprintf(stderr, "a client got no answer: %s\n", bmi_status_string(status));

  BMI_unexpected_free(request->addr, request->buffer);
  BMI_set_info(request->addr, BMI_DEC_ADDR_REF, NULL);
  return go_on;
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: %s METHOD ADDRESS\n", argv[0]);
    return EXIT_FAILURE;
  }
  bmi_context_id context = 0;
  check(BMI_initialize(argv[1], argv[2], BMI_INIT_SERVER | BMI_AUTO_REF_COUNT, NULL), argv[2]);
  check(BMI_open_context(&context), "BMI_open_context");
  printf("listening on %s\n", argv[2]);
  fflush(stdout);

  for (int go_on = 1; go_on;) {
    struct BMI_unexpected_info request;
    int count = 0;
    check(BMI_testunexpected(1, &count, &request, WAIT_MS), "BMI_testunexpected");
    if (count == 1 && request.error_code == 0) go_on = answer(&request, context);
  }

  BMI_close_context(context);
  return BMI_finalize();
}
