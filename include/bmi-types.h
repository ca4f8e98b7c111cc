/* The types, options and error codes of BMI, binary compatible with OrangeFS 2.9.8 and later. */
#ifndef SLUICE_BMI_TYPES_H
#define SLUICE_BMI_TYPES_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef int64_t bmi_size_t;
typedef int32_t bmi_msg_tag_t;    /* every value is legal; there is no wildcard */
typedef int64_t bmi_context_id;   /* 0 to 15 */
typedef int64_t bmi_op_id_t;      /* 0 is no operation */
typedef int64_t BMI_addr_t;       /* 0 is no address */
typedef int32_t bmi_error_code_t; /* 0 or a negated BMI_E* code */

struct PVFS_hint_s;
typedef struct PVFS_hint_s* bmi_hint; /* ignored; pass NULL */

#define BMI_MAX_ADDR_LEN 2048 /* with the NUL */

/* Flags of BMI_initialize. */
enum {
  BMI_INIT_SERVER = 1,       /* listen for peers */
  BMI_TCP_BIND_SPECIFIC = 2, /* listen on the named host's address alone */
  BMI_AUTO_REF_COUNT = 4     /* each unexpected message takes a reference to its address */
};

enum bmi_op_type { BMI_SEND = 1, BMI_RECV = 2 };

enum bmi_buffer_type {
  BMI_PRE_ALLOC = 1, /* from BMI_memalloc */
  BMI_EXT_ALLOC = 2  /* any other memory */
};

enum BMI_io_type { BMI_IO_READ = 1, BMI_IO_WRITE = 2 };

/* Options of BMI_get_info and BMI_set_info, with the type of the parameter if there is one. */
enum {
  BMI_DROP_ADDR = 1,                /* reserved for BMI itself */
  BMI_CHECK_INIT = 2,               /* get: fails unless a method is running */
  BMI_CHECK_MAXSIZE = 3,            /* get, int*: the largest message */
  BMI_GET_METH_ADDR = 4,            /* get, void**: the method's own address object */
  BMI_INC_ADDR_REF = 5,             /* set: keep the address */
  BMI_DEC_ADDR_REF = 6,             /* set: at zero, the address of a departed peer is freed */
  BMI_DROP_ADDR_QUERY = 7,          /* reserved for BMI itself */
  BMI_FORCEFUL_CANCEL_MODE = 8,     /* set: a cancel resets the connection */
  BMI_GET_UNEXP_SIZE = 10,          /* get, int*: the largest unexpected message */
  BMI_TCP_BUFFER_SEND_SIZE = 11,    /* set, int*: for bmi_tcp alone */
  BMI_TCP_BUFFER_RECEIVE_SIZE = 12, /* set, int*: for bmi_tcp alone */
  BMI_TCP_CLOSE_SOCKET = 13,        /* set: for bmi_tcp alone */
  BMI_OPTIMISTIC_BUFFER_REG = 14,   /* set, struct bmi_optimistic_buffer_info*: a hint */
  BMI_TCP_CHECK_UNEXPECTED = 15,    /* set, int*: an unexpected message ends testcontext's sleep */
  BMI_TRANSPORT_METHODS_STRING = 16 /* get, char**: "ib,rdma,", to free(); returns their number */
};

struct bmi_optimistic_buffer_info {
  const void* buffer;
  bmi_size_t len;
  enum BMI_io_type rw;
};

/* The error codes are positive here. Return values and error_code outputs carry them negated. */
#define BMI_SUCCESS 0
#define BMI_ERROR_BIT (1 << 30)
#define BMI_NON_ERRNO_ERROR_BIT (1 << 29)
#define BMI_NON_ERROR_BIT (BMI_ERROR_BIT | BMI_NON_ERRNO_ERROR_BIT)
#define BMI_ERROR (1 << 7)
#define BMIE(n) ((n) | BMI_ERROR_BIT)

#define BMI_EPERM (BMIE(1) | BMI_ERROR)
#define BMI_ENOENT (BMIE(2) | BMI_ERROR)
#define BMI_EINTR (BMIE(3) | BMI_ERROR)
#define BMI_EIO (BMIE(4) | BMI_ERROR)
#define BMI_ENXIO (BMIE(5) | BMI_ERROR)
#define BMI_EBADF (BMIE(6) | BMI_ERROR)
#define BMI_EAGAIN (BMIE(7) | BMI_ERROR)
#define BMI_ENOMEM (BMIE(8) | BMI_ERROR)
#define BMI_EFAULT (BMIE(9) | BMI_ERROR)
#define BMI_EBUSY (BMIE(10) | BMI_ERROR)
#define BMI_EEXIST (BMIE(11) | BMI_ERROR)
#define BMI_ENODEV (BMIE(12) | BMI_ERROR)
#define BMI_ENOTDIR (BMIE(13) | BMI_ERROR)
#define BMI_EISDIR (BMIE(14) | BMI_ERROR)
#define BMI_EINVAL (BMIE(15) | BMI_ERROR)
#define BMI_EMFILE (BMIE(16) | BMI_ERROR)
#define BMI_EFBIG (BMIE(17) | BMI_ERROR)
#define BMI_ENOSPC (BMIE(18) | BMI_ERROR)
#define BMI_EROFS (BMIE(19) | BMI_ERROR)
#define BMI_EMLINK (BMIE(20) | BMI_ERROR)
#define BMI_EPIPE (BMIE(21) | BMI_ERROR)
#define BMI_EDEADLK (BMIE(22) | BMI_ERROR)
#define BMI_ENAMETOOLONG (BMIE(23) | BMI_ERROR)
#define BMI_ENOLCK (BMIE(24) | BMI_ERROR)
#define BMI_ENOSYS (BMIE(25) | BMI_ERROR)
#define BMI_ENOTEMPTY (BMIE(26) | BMI_ERROR)
#define BMI_ELOOP (BMIE(27) | BMI_ERROR)
#define BMI_EWOULDBLOCK (BMIE(28) | BMI_ERROR)
#define BMI_ENOMSG (BMIE(29) | BMI_ERROR)
#define BMI_EUNATCH (BMIE(30) | BMI_ERROR)
#define BMI_EBADR (BMIE(31) | BMI_ERROR)
#define BMI_EDEADLOCK (BMIE(32) | BMI_ERROR)
#define BMI_ENODATA (BMIE(33) | BMI_ERROR)
#define BMI_ETIME (BMIE(34) | BMI_ERROR)
#define BMI_ENONET (BMIE(35) | BMI_ERROR)
#define BMI_EREMOTE (BMIE(36) | BMI_ERROR)
#define BMI_ECOMM (BMIE(37) | BMI_ERROR)
#define BMI_EPROTO (BMIE(38) | BMI_ERROR)
#define BMI_EBADMSG (BMIE(39) | BMI_ERROR)
#define BMI_EOVERFLOW (BMIE(40) | BMI_ERROR)
#define BMI_ERESTART (BMIE(41) | BMI_ERROR)
#define BMI_EMSGSIZE (BMIE(42) | BMI_ERROR)
#define BMI_EPROTOTYPE (BMIE(43) | BMI_ERROR)
#define BMI_ENOPROTOOPT (BMIE(44) | BMI_ERROR)
#define BMI_EPROTONOSUPPORT (BMIE(45) | BMI_ERROR)
#define BMI_EOPNOTSUPP (BMIE(46) | BMI_ERROR)
#define BMI_EADDRINUSE (BMIE(47) | BMI_ERROR)
#define BMI_EADDRNOTAVAIL (BMIE(48) | BMI_ERROR)
#define BMI_ENETDOWN (BMIE(49) | BMI_ERROR)
#define BMI_ENETUNREACH (BMIE(50) | BMI_ERROR)
#define BMI_ENETRESET (BMIE(51) | BMI_ERROR)
#define BMI_ENOBUFS (BMIE(52) | BMI_ERROR)
#define BMI_ETIMEDOUT (BMIE(53) | BMI_ERROR)
#define BMI_ECONNREFUSED (BMIE(54) | BMI_ERROR)
#define BMI_EHOSTDOWN (BMIE(55) | BMI_ERROR)
#define BMI_EHOSTUNREACH (BMIE(56) | BMI_ERROR)
#define BMI_EALREADY (BMIE(57) | BMI_ERROR)
#define BMI_EACCES (BMIE(58) | BMI_ERROR)
#define BMI_ECONNRESET (BMIE(59) | BMI_ERROR)

#define BMI_ECANCEL (1 | BMI_NON_ERROR_BIT | BMI_ERROR)
#define BMI_EDEVINIT (2 | BMI_NON_ERROR_BIT | BMI_ERROR)
#define BMI_EDETAIL (3 | BMI_NON_ERROR_BIT | BMI_ERROR)
#define BMI_EHOSTNTFD (4 | BMI_NON_ERROR_BIT | BMI_ERROR)
#define BMI_EADDRNTFD (5 | BMI_NON_ERROR_BIT | BMI_ERROR)
#define BMI_ENORECVR (6 | BMI_NON_ERROR_BIT | BMI_ERROR)
#define BMI_ETRYAGAIN (7 | BMI_NON_ERROR_BIT | BMI_ERROR)

/* The BMI_E* code for an errno, with the same sign. Any other value comes back unchanged. */
int bmi_errno_to_pvfs(int error);

/* The name of a code of either sign, such as "BMI_EPIPE"; else "BMI_SUCCESS" or "(UNKNOWN)". */
const char* bmi_status_string(int status);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
