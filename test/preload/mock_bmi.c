/* As much of OrangeFS's BMI as the preload and `sluice run` look at. */
#include <stdarg.h>
#include <stdio.h>

#ifndef SLOTS
#define SLOTS 23
#endif

struct table {
  const char* name;
  int flags;
  void (*slots[SLOTS])(void);
};

typedef int initialize_slot(void* listen_address, int id, int flags, char* options);

static int stock_initialize(void* listen_address, int id, int flags, char* options) {
  (void)listen_address, (void)id, (void)flags, (void)options;
  return 0;
}

#define stock ((void (*)(void))stock_initialize)

const struct table tcp = {"bmi_tcp", 0, {stock, [SLOTS - 1] = stock}};

#if defined(EXPERIMENTAL)
const struct table bmi_ib_exp_ops = {"bmi_ib_exp", 0, {stock, [SLOTS - 1] = stock}};
static const struct table* volatile methods[] = {&bmi_ib_exp_ops};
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

static int running;

/* Only BMI_CHECK_INIT. */
int BMI_get_info(long address, int option, void* parameter) {
  (void)address, (void)option, (void)parameter;
  return running ? 0 : -1;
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
int BMI_addr_lookup(long* handle, const char* address, char* options) {
  (void)handle, (void)address, (void)options;
  running = 1;
  return 0;
}

__attribute__((constructor)) static void start(void) { BMI_addr_lookup(NULL, "ib://a:1", NULL); }
#endif

#ifdef LOADED_LATE
int gossip_err(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  printf("[E] ");
  vprintf(format, arguments);
  va_end(arguments);
  return 0;
}

int start_bmi_ib(void) {
  if (((initialize_slot*)methods[0]->slots[0])(NULL, 0, 0, NULL) != 0) return 1;
  BMI_initialize();
  return 0;
}
#endif
