/* The layouts and values that built programs rely on. Compiled as C and as C++. */
#include <assert.h>
#include <bmi.h>
#include <sluice.h>
#include <stddef.h>
#include <stdio.h>

#define SIZE(type, bytes) static_assert(sizeof(type) == (bytes), #type)
#define FIELD(type, field, offset) static_assert(offsetof(struct type, field) == (offset), #field)
#define VALUE(name, value) static_assert((name) == (value), #name)

SIZE(bmi_size_t, 8);
SIZE(bmi_msg_tag_t, 4);
SIZE(bmi_context_id, 8);
SIZE(bmi_op_id_t, 8);
SIZE(BMI_addr_t, 8);
SIZE(bmi_error_code_t, 4);

SIZE(struct BMI_unexpected_info, 40);
FIELD(BMI_unexpected_info, error_code, 0);
FIELD(BMI_unexpected_info, addr, 8);
FIELD(BMI_unexpected_info, buffer, 16);
FIELD(BMI_unexpected_info, size, 24);
FIELD(BMI_unexpected_info, tag, 32);

SIZE(struct bmi_optimistic_buffer_info, 24);
FIELD(bmi_optimistic_buffer_info, buffer, 0);
FIELD(bmi_optimistic_buffer_info, len, 8);
FIELD(bmi_optimistic_buffer_info, rw, 16);

SIZE(struct sluice_counter, 32);
FIELD(sluice_counter, name, 0);
FIELD(sluice_counter, help, 8);
FIELD(sluice_counter, value, 16);
FIELD(sluice_counter, kind, 24);

SIZE(struct sluice_option, 24);
FIELD(sluice_option, key, 0);
FIELD(sluice_option, default_value, 8);
FIELD(sluice_option, help, 16);

VALUE(BMI_INIT_SERVER, 1);
VALUE(BMI_TCP_BIND_SPECIFIC, 2);
VALUE(BMI_AUTO_REF_COUNT, 4);
VALUE(BMI_SEND, 1);
VALUE(BMI_RECV, 2);
VALUE(BMI_PRE_ALLOC, 1);
VALUE(BMI_EXT_ALLOC, 2);
VALUE(BMI_CHECK_INIT, 2);
VALUE(BMI_CHECK_MAXSIZE, 3);
VALUE(BMI_INC_ADDR_REF, 5);
VALUE(BMI_DEC_ADDR_REF, 6);
VALUE(BMI_FORCEFUL_CANCEL_MODE, 8);
VALUE(BMI_GET_UNEXP_SIZE, 10);
VALUE(BMI_TRANSPORT_METHODS_STRING, 16);
VALUE(BMI_EPERM, 1073741953);
VALUE(BMI_ETIMEDOUT, 1073742005);
VALUE(BMI_ECONNRESET, 1073742011);
VALUE(BMI_ECANCEL, 1610612865);
VALUE(BMI_ETRYAGAIN, 1610612871);

int main(void) { return printf("%s %s\n", sluice_version(), bmi_status_string(-BMI_EPIPE)) < 0; }
