#pragma once

/// The little of NVML's interface that stepsim uses, so that it builds without the CUDA toolkit.
/// tests/nvml/header.cpp holds each line to NVIDIA's nvml.h.
namespace stepsim::calibrate::nvml {

using Return = unsigned;
using Device = void*;

inline constexpr Return success = 0;
inline constexpr Return no_permission = 4;
inline constexpr Return driver_not_loaded = 9;
inline constexpr unsigned text_size = 96;
inline constexpr unsigned most_nvlinks = 36;
inline constexpr unsigned enabled = 1;
inline constexpr unsigned memory_clock = 2;
inline constexpr unsigned remote_switch = 2;
inline constexpr unsigned p2p_read = 0;
inline constexpr unsigned p2p_write = 1;
inline constexpr unsigned p2p_ok = 0;
inline constexpr unsigned p2p_unknown = 6;
inline constexpr unsigned long long hardware_slowdown = 0x08;
inline constexpr unsigned long long thermal_slowdown = 0x20 | 0x40;
inline constexpr unsigned long long power_brake = 0x80;

struct PciInfo {
  char legacy_address[16];
  unsigned domain, bus, device, device_id, subsystem_id;
  char address[32];
};

/// `used` includes what the driver reserves.
struct Memory {
  unsigned long long total, free, used;
};

struct MemoryV2 {
  unsigned version = sizeof(MemoryV2) | 2U << 24U;
  unsigned long long total = 0, reserved = 0, free = 0, used = 0;
};

struct Utilization {
  unsigned gpu, memory;
};

template <class Signature>
struct Function {
  const char* name;
};
template <class... Arguments>
using Call = Function<Return(Arguments...)>;
using Count = Call<Device, unsigned*>;

inline constexpr Call<> init{"nvmlInit_v2"};
inline constexpr Call<> shutdown{"nvmlShutdown"};
inline constexpr Function<const char*(Return)> error_string{"nvmlErrorString"};
inline constexpr Call<char*, unsigned> driver_version{"nvmlSystemGetDriverVersion"};
inline constexpr Call<int*> cuda_version{"nvmlSystemGetCudaDriverVersion"};
inline constexpr Call<unsigned*> device_count{"nvmlDeviceGetCount_v2"};
inline constexpr Call<unsigned, Device*> handle{"nvmlDeviceGetHandleByIndex_v2"};
inline constexpr Call<Device, char*, unsigned> name{"nvmlDeviceGetName"};
inline constexpr Call<Device, char*, unsigned> uuid{"nvmlDeviceGetUUID"};
inline constexpr Call<Device, PciInfo*> pci_info{"nvmlDeviceGetPciInfo_v3"};
inline constexpr Call<Device, Memory*> memory{"nvmlDeviceGetMemoryInfo"};
inline constexpr Call<Device, MemoryV2*> memory_v2{"nvmlDeviceGetMemoryInfo_v2"};
inline constexpr Call<Device, Utilization*> utilization{"nvmlDeviceGetUtilizationRates"};
inline constexpr Call<Device, int*, int*> capability{"nvmlDeviceGetCudaComputeCapability"};
inline constexpr Call<Device, unsigned, unsigned*> most_clock{"nvmlDeviceGetMaxClockInfo"};
inline constexpr Call<Device, unsigned*, unsigned*> mig_mode{"nvmlDeviceGetMigMode"};
inline constexpr Count cuda_cores{"nvmlDeviceGetNumGpuCores"};
inline constexpr Count bus_width{"nvmlDeviceGetMemoryBusWidth"};
inline constexpr Count power_limit{"nvmlDeviceGetEnforcedPowerLimit"};
inline constexpr Count default_power_limit{"nvmlDeviceGetPowerManagementDefaultLimit"};
inline constexpr Count generation{"nvmlDeviceGetCurrPcieLinkGeneration"};
inline constexpr Count lanes{"nvmlDeviceGetCurrPcieLinkWidth"};
inline constexpr Count most_generation{"nvmlDeviceGetMaxPcieLinkGeneration"};
inline constexpr Count most_lanes{"nvmlDeviceGetMaxPcieLinkWidth"};
inline constexpr Call<Device, unsigned long long*> clock_events{
    "nvmlDeviceGetCurrentClocksEventReasons"};
inline constexpr Call<Device, unsigned long long*> older_clock_events{
    "nvmlDeviceGetCurrentClocksThrottleReasons"};
inline constexpr Call<Device, unsigned, unsigned*> nvlink_state{"nvmlDeviceGetNvLinkState"};
inline constexpr Call<Device, unsigned, unsigned*> nvlink_remote_type{
    "nvmlDeviceGetNvLinkRemoteDeviceType"};
inline constexpr Call<Device, unsigned, PciInfo*> nvlink_remote{
    "nvmlDeviceGetNvLinkRemotePciInfo_v2"};
inline constexpr Call<Device, Device, unsigned, unsigned*> p2p_status{"nvmlDeviceGetP2PStatus"};

}  // namespace stepsim::calibrate::nvml
