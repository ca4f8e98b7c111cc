/* As much of OrangeFS's BMI as the preload and `sluice run` look at. */
#include <stdio.h>

#ifndef SLOTS
#define SLOTS 23
#endif

struct table {
  const char* name;
  int flags;
  void (*slots[SLOTS])(void);
};

static void stock(void) {}

static const struct table tcp = {"bmi_tcp", 0, {stock, [SLOTS - 1] = stock}};

#if defined(WITHOUT_INFINIBAND)
static const struct table* volatile methods[] = {&tcp};
#elif defined(EXTERNAL_TABLES)
extern const struct table bmi_ib_ops, bmi_rdma_ops;
static const struct table* volatile methods[] = {&bmi_ib_ops, &bmi_rdma_ops, &tcp};
#else
const struct table bmi_ib_ops = {"bmi_ib", 0, {stock, [SLOTS - 1] = stock}};
const struct table bmi_rdma_ops = {"bmi_rdma", 0, {stock, [SLOTS - 1] = stock}};
static const struct table* volatile methods[] = {&bmi_ib_ops, &bmi_rdma_ops, &tcp};
void openib_ib_initialize(void) {}
#ifndef BEFORE_2_9_8
void parse_bmi_opts_get_ib_port(void) {}
#endif
#endif

static int is_writable(const void* address) {
  FILE* maps = fopen("/proc/self/maps", "r");
  void* begin = NULL;
  void* end = NULL;
  char rights[5] = "";
  while (fscanf(maps, "%p-%p %4s%*[^\n]", &begin, &end, rights) == 3 && address >= end) continue;
  fclose(maps);
  return rights[1] == 'w';
}

/* Prints whose code each table leads to, and marks a table that is writable. */
void BMI_initialize(void) {
  for (size_t i = 0; i < sizeof methods / sizeof methods[0]; ++i) {
    const struct table* method = methods[i];
    const int replaced = method->slots[0] != stock && method->slots[SLOTS - 1] != stock;
    printf("%s=%s%s ", method->name, replaced ? "sluice" : "stock",
           is_writable(method) ? "(rw)" : "");
  }
  puts("");
}

#ifdef STARTS_AT_LOAD
__attribute__((constructor)) static void start(void) { BMI_initialize(); }
#endif
