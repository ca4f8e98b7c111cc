/* A core with bmi_tcp alone, as far as it picks methods from its list. It prints those that it
 * starts. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct table {
  const char* name;
  int flags;
  void* before[14];
  void* (*look_up)(const char* address);
  void* after[8];
};

static void* look_up_tcp(const char* address) { return strstr(address, "tcp://"); }

const struct table bmi_tcp_ops = {.name = "bmi_tcp", .look_up = look_up_tcp};
#ifndef BEFORE_2_9_8
const char directive[] = "BMIOpts";
#endif

static const struct table** volatile known;
static const struct table** volatile running;
static int count;
#ifdef SECOND_LIST
static const struct table** volatile twin;
#endif

static int start(const struct table* method, const char* address) {
  running = realloc((void*)running, ((size_t)count + 1) * sizeof(void*));
  running[count++] = method;
  printf("+%s ", method->name);
  return method->look_up(address) == NULL;
}

/* A server names its methods, and a client names none. */
int BMI_initialize(char** methods, const char* listen_addresses) {
  known = calloc(1, sizeof(void*));
  known[0] = &bmi_tcp_ops;
#ifdef SECOND_LIST
  twin = known;
#endif
  for (; *methods != NULL; ++methods) {
    if (strstr(*methods, "bmi_") == NULL || strcmp(known[0]->name, *methods) != 0) return 1;
    if (start(known[0], listen_addresses) != 0) return 1;
  }
  return 0;
}

int BMI_addr_lookup(long* handle, const char* address, char* options) {
  (void)handle, (void)options;
  for (int i = 0; i < count; ++i) {
    if (running[i]->look_up(address) != NULL) return 0;
  }
  const char* scheme = known[0]->name + strlen("bmi_");
  return strncmp(address, scheme, strlen(scheme)) != 0 || start(known[0], address);
}

#ifdef CLIENT
void PVFS_sys_initialize(void) {}
#endif

/* [ADDRESS...] [-- METHOD...]: starts the methods, and then looks up the addresses. */
int use_bmi(int words, char** word) {
  int addresses = 1;
  while (addresses < words && strcmp(word[addresses], "--") != 0) ++addresses;
  int failed =
      BMI_initialize(word + addresses + (addresses < words), "ib://a:1,rdma://a:2,tcp://a:3");
  for (int i = 1; i < addresses && !failed; ++i) failed = BMI_addr_lookup(NULL, word[i], NULL);
  puts(failed ? "failed" : "done");
  return failed;
}
