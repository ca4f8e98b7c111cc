/* Sends a text to the example server and prints the answer.
 *
 *   cc client.c -o client $(pkg-config --cflags --libs sluice-bmi)
 *   ./client ib://localhost:3335 hello
 */
#include <string.h>

#include "example.h"

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: %s ADDRESS TEXT\n", argv[0]);
    return EXIT_FAILURE;
  }
  bmi_context_id context = 0;
  BMI_addr_t server = 0;
  check(BMI_initialize(NULL, NULL, 0, NULL), "BMI_initialize");
  check(BMI_open_context(&context), "BMI_open_context");
  check(BMI_addr_lookup(&server, argv[1], NULL), argv[1]);

  /* The request is unexpected, so the server posts nothing for it. The answer has its tag. */
  const bmi_msg_tag_t tag = 1;
  bmi_size_t size = (bmi_size_t)strlen(argv[2]);
  bmi_op_id_t id = 0;
  check(
      BMI_post_sendunexpected(&id, server, argv[2], size, BMI_EXT_ALLOC, tag, NULL, context, NULL),
      "request");
  check(await(id, context, &size), "request");

  char answer[16384];
  check(BMI_post_recv(&id, server, answer, sizeof answer, &size, BMI_EXT_ALLOC, tag, NULL, context,
                      NULL),
        "answer");
  check(await(id, context, &size), "answer");
  printf("%.*s\n", (int)size, answer);

  BMI_close_context(context);
  return BMI_finalize();
}
