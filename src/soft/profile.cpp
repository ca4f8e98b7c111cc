#include "soft/profile.hpp"

#include <array>
#include <cerrno>

namespace sluice::soft {
namespace {

// clang-format off
constexpr std::array kProfiles{
    Profile{.name = "mlx5", .device_prefix = "soft_mlx5_", .transport = Transport::infiniband,
            .vendor_id = 0x02c9, .part_id = 4123, .codes = {ENOMEM, ENOMEM, ENOMEM, EINVAL, 0},
            .max_qp_wr = 32768, .max_sge = 30, .max_inline_bytes = 956, .max_cqe = 4194303,
            .max_message_bytes = 1U << 30, .mtu_bytes = 4096,
            .srq = true, .windows = Windows::counted, .memory_extensions = true,
            .rounds_depth_up = true, .either_link_layer = true,
            .posts_quietly = true, .polls_quietly = true},
    Profile{.name = "mlx4", .device_prefix = "soft_mlx4_", .transport = Transport::infiniband,
            .vendor_id = 0x02c9, .part_id = 4099, .codes = {ENOMEM, ENOMEM, ENOMEM, EINVAL, 0},
            .max_qp_wr = 16351, .max_sge = 32, .max_inline_bytes = 912, .max_cqe = 4194303,
            .max_message_bytes = 1U << 30, .mtu_bytes = 4096,
            .srq = true, .windows = Windows::uncounted, .memory_extensions = true,
            .either_link_layer = true, .posts_quietly = true},
    Profile{.name = "tavor", .device_prefix = "soft_mthca", .transport = Transport::infiniband,
            .vendor_id = 0x02c9, .part_id = 23108, .codes = {-1, -1, -1, -1, 0},
            .max_qp_wr = 65535, .max_sge = 28, .max_inline_bytes = 1024, .max_cqe = 131071,
            .max_message_bytes = 1U << 31, .mtu_bytes = 2048,
            .srq = true, .empty_write = Support::fails},
    Profile{.name = "irdma", .device_prefix = "soft_irdma", .transport = Transport::roce,
            .vendor_id = 0x8086, .part_id = 0x1592, .codes = {ENOMEM, EINVAL, EINVAL, EINVAL, 0},
            .max_qp_wr = 4063, .max_sge = 13, .max_inline_bytes = 101, .max_cqe = 1048574,
            .max_message_bytes = (1U << 31) - 1, .mtu_bytes = 1024,
            .memory_extensions = true, .entry_zero = EntryZero::taken, .roce_v1 = false},
    Profile{.name = "bnxt_re", .device_prefix = "soft_bnxt_re", .transport = Transport::roce,
            .vendor_id = 0x14e4, .part_id = 0x1750, .codes = {ENOMEM, ENOMEM, ENOMEM, -EINVAL, 0},
            .max_qp_wr = 65407, .max_sge = 6, .max_inline_bytes = 96, .max_cqe = 1048575,
            .max_message_bytes = 1U << 30, .mtu_bytes = 1024,
            .srq = true, .windows = Windows::claimed, .memory_extensions = true,
            .invalidate = Support::fails},
    Profile{.name = "cxgb4", .device_prefix = "soft_cxgb4_", .transport = Transport::iwarp,
            .vendor_id = 0x1425, .part_id = 0x6407,
            .codes = {-ENOMEM, -EINVAL, -EMSGSIZE, -EINVAL, -EINVAL},
            .max_qp_wr = 8192, .max_sge = 4, .max_inline_bytes = 256, .max_cqe = 65519,
            .max_message_bytes = ~0U, .mtu_bytes = 1024,
            .memory_extensions = true, .entry_zero = EntryZero::examined, .early_completion = true},
    Profile{.name = "rxe", .device_prefix = "soft_rxe", .transport = Transport::roce,
            .vendor_id = 0xffffff, .part_id = 0, .codes = {ENOMEM, EINVAL, EINVAL, EINVAL, 0},
            .max_qp_wr = 1048576, .max_sge = 32, .max_inline_bytes = 512, .max_cqe = 32767,
            .max_message_bytes = 8U << 20, .mtu_bytes = 1024,
            .srq = true, .windows = Windows::counted, .memory_extensions = true, .rxe_quirks = true,
            .polls_quietly = true},
};
// clang-format on

}  // namespace

std::span<const Profile> profiles() { return kProfiles; }

}  // namespace sluice::soft
