/* BMI, the message layer of OrangeFS, for programs without OrangeFS (pkg-config sluice-bmi).
 *
 * A call that fails returns a negated BMI_E* code. Any thread may make any call, provided that no
 * two concern the same operation and that none overlaps the last BMI_finalize. */
#ifndef SLUICE_BMI_H
#define SLUICE_BMI_H

#include "bmi-types.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* A server passes BMI_INIT_SERVER, its methods ("bmi_ib,bmi_rdma") and an address for each
 * ("ib://host:3335,rdma://host:3336"). A client passes NULL for both: a method starts with the
 * first lookup that names it. `options` is "key=value,..." or NULL.
 * Successful calls nest; only the first one's arguments count. */
int BMI_initialize(const char* method_list, const char* listen_addr, int flags, char* options);

/* The last call ends every address and operation, without waiting. Contexts stay open. */
int BMI_finalize(void);

/* A context selects which BMI_testcontext call reports an operation. There are 16. */
int BMI_open_context(bmi_context_id* context);
void BMI_close_context(bmi_context_id context);

/* Takes "scheme://host:port" or a comma list of alternatives, and does no I/O: the first post
 * connects. If this call starts a method, `options` take the place of BMI_initialize's. */
int BMI_addr_lookup(BMI_addr_t* addr, const char* id_string, char* options);

/* The string that was looked up, or NULL for a peer that connected to us. */
const char* BMI_addr_rev_lookup(BMI_addr_t addr);

/* Where the peer is connected from, or "UNKNOWN". */
const char* BMI_addr_rev_lookup_unexpected(BMI_addr_t addr);

/* 1 if the peer lies in the range, 0 if not. The range is "ib://10.1.*" with a netmask of -1, or
 * "ib://10.1.0.0" with a prefix length. */
int BMI_query_addr_range(BMI_addr_t addr, const char* id_string, int netmask);

/* A post returns 0 if a test call will report the operation under *id, and 1 if it has already
 * succeeded. Buffers and list arrays must stay valid until then. A receive takes the oldest
 * message with its address and tag, which may be shorter than the receive. */
int BMI_post_send(bmi_op_id_t* id, BMI_addr_t dest, const void* buffer, bmi_size_t size,
                  enum bmi_buffer_type buffer_type, bmi_msg_tag_t tag, void* user_ptr,
                  bmi_context_id context, bmi_hint hints);
int BMI_post_send_list(bmi_op_id_t* id, BMI_addr_t dest, const void* const* buffers,
                       const bmi_size_t* sizes, int count, bmi_size_t total_size,
                       enum bmi_buffer_type buffer_type, bmi_msg_tag_t tag, void* user_ptr,
                       bmi_context_id context, bmi_hint hints);
int BMI_post_recv(bmi_op_id_t* id, BMI_addr_t src, void* buffer, bmi_size_t expected_size,
                  bmi_size_t* actual_size, enum bmi_buffer_type buffer_type, bmi_msg_tag_t tag,
                  void* user_ptr, bmi_context_id context, bmi_hint hints);
int BMI_post_recv_list(bmi_op_id_t* id, BMI_addr_t src, void* const* buffers,
                       const bmi_size_t* sizes, int count, bmi_size_t total_expected_size,
                       bmi_size_t* total_actual_size, enum bmi_buffer_type buffer_type,
                       bmi_msg_tag_t tag, void* user_ptr, bmi_context_id context, bmi_hint hints);

/* An unexpected message needs no receive, and holds at most BMI_GET_UNEXP_SIZE bytes. */
int BMI_post_sendunexpected(bmi_op_id_t* id, BMI_addr_t dest, const void* buffer, bmi_size_t size,
                            enum bmi_buffer_type buffer_type, bmi_msg_tag_t tag, void* user_ptr,
                            bmi_context_id context, bmi_hint hints);
int BMI_post_sendunexpected_list(bmi_op_id_t* id, BMI_addr_t dest, const void* const* buffers,
                                 const bmi_size_t* sizes, int count, bmi_size_t total_size,
                                 enum bmi_buffer_type buffer_type, bmi_msg_tag_t tag,
                                 void* user_ptr, bmi_context_id context, bmi_hint hints);

struct BMI_unexpected_info {
  bmi_error_code_t error_code;
  BMI_addr_t addr; /* reply to this handle */
  void* buffer;    /* release with BMI_unexpected_free */
  bmi_size_t size;
  bmi_msg_tag_t tag;
};

/* A test call waits at most `max_idle_ms`, fills in the first *outcount entries of its outputs, and
 * returns 1 if there are any and 0 if not. An operation's own failure is in its error code.
 * Reporting an operation ends its id. `user_ptr` and `user_ptrs` may be NULL. */
int BMI_test(bmi_op_id_t id, int* outcount, bmi_error_code_t* error_code, bmi_size_t* actual_size,
             void** user_ptr, int max_idle_ms, bmi_context_id context);
int BMI_testsome(int incount, bmi_op_id_t* ids, int* outcount, int* indices,
                 bmi_error_code_t* error_codes, bmi_size_t* actual_sizes, void** user_ptrs,
                 int max_idle_ms, bmi_context_id context);
int BMI_testcontext(int incount, bmi_op_id_t* out_ids, int* outcount, bmi_error_code_t* error_codes,
                    bmi_size_t* actual_sizes, void** user_ptrs, int max_idle_ms,
                    bmi_context_id context);
int BMI_testunexpected(int incount, int* outcount, struct BMI_unexpected_info* infos,
                       int max_idle_ms);

/* Asks for an early end. The operation is still reported, and uses its buffers until then. */
int BMI_cancel(bmi_op_id_t id, bmi_context_id context);

/* Zeroed memory that is ready for the adapter, for use with any peer of the address's method. */
void* BMI_memalloc(BMI_addr_t addr, bmi_size_t size, enum bmi_op_type send_recv);
int BMI_memfree(BMI_addr_t addr, void* buffer, bmi_size_t size, enum bmi_op_type send_recv);
int BMI_unexpected_free(BMI_addr_t addr, void* buffer);

/* The options are in bmi-types.h. Setting one on address 0 sets it for every running method. */
int BMI_set_info(BMI_addr_t addr, int option, void* parameter);
int BMI_get_info(BMI_addr_t addr, int option, void* parameter);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
