// Holds our declarations to NVIDIA's. tests/cli/test_doctor_nvml.py compiles it, and also checks
// that no declaration is missing here.

#include <nvml.h>

#include <cstddef>
#include <string_view>
#include <type_traits>

#include "calibrate/system/nvml_api.hpp"

namespace ours = stepsim::calibrate::nvml;

/// The type that stands for one of NVIDIA's in our declarations.
template <class T>
struct Ours
    : std::conditional_t<std::is_enum_v<T>, std::underlying_type<T>, std::type_identity<T>> {};
template <class T>
struct Ours<T*> : std::add_pointer<typename Ours<T>::type> {};
template <class Result, class... Arguments>
struct Ours<Result(Arguments...)> {
  using type = typename Ours<Result>::type(typename Ours<Arguments>::type...);
};
template <>
struct Ours<nvmlDevice_t> : std::type_identity<ours::Device> {};
template <>
struct Ours<nvmlPciInfo_t> : std::type_identity<ours::PciInfo> {};
template <>
struct Ours<nvmlMemory_t> : std::type_identity<ours::Memory> {};
template <>
struct Ours<nvmlMemory_v2_t> : std::type_identity<ours::MemoryV2> {};
template <>
struct Ours<nvmlUtilization_t> : std::type_identity<ours::Utilization> {};

template <class Signature, class Theirs>
constexpr bool same(ours::Function<Signature> function, Theirs&, std::string_view name) {
  return std::is_same_v<Signature, typename Ours<Theirs>::type> && function.name == name;
}

static_assert(same(ours::init, nvmlInit_v2, "nvmlInit_v2"));
static_assert(same(ours::shutdown, nvmlShutdown, "nvmlShutdown"));
static_assert(same(ours::error_string, nvmlErrorString, "nvmlErrorString"));
static_assert(same(ours::driver_version, nvmlSystemGetDriverVersion, "nvmlSystemGetDriverVersion"));
static_assert(same(ours::cuda_version, nvmlSystemGetCudaDriverVersion,
                   "nvmlSystemGetCudaDriverVersion"));
static_assert(same(ours::device_count, nvmlDeviceGetCount_v2, "nvmlDeviceGetCount_v2"));
static_assert(same(ours::handle, nvmlDeviceGetHandleByIndex_v2, "nvmlDeviceGetHandleByIndex_v2"));
static_assert(same(ours::name, nvmlDeviceGetName, "nvmlDeviceGetName"));
static_assert(same(ours::uuid, nvmlDeviceGetUUID, "nvmlDeviceGetUUID"));
static_assert(same(ours::pci_info, nvmlDeviceGetPciInfo_v3, "nvmlDeviceGetPciInfo_v3"));
static_assert(same(ours::memory, nvmlDeviceGetMemoryInfo, "nvmlDeviceGetMemoryInfo"));
static_assert(same(ours::memory_v2, nvmlDeviceGetMemoryInfo_v2, "nvmlDeviceGetMemoryInfo_v2"));
static_assert(same(ours::utilization, nvmlDeviceGetUtilizationRates,
                   "nvmlDeviceGetUtilizationRates"));
static_assert(same(ours::capability, nvmlDeviceGetCudaComputeCapability,
                   "nvmlDeviceGetCudaComputeCapability"));
static_assert(same(ours::most_clock, nvmlDeviceGetMaxClockInfo, "nvmlDeviceGetMaxClockInfo"));
static_assert(same(ours::mig_mode, nvmlDeviceGetMigMode, "nvmlDeviceGetMigMode"));
static_assert(same(ours::cuda_cores, nvmlDeviceGetNumGpuCores, "nvmlDeviceGetNumGpuCores"));
static_assert(same(ours::bus_width, nvmlDeviceGetMemoryBusWidth, "nvmlDeviceGetMemoryBusWidth"));
static_assert(same(ours::power_limit, nvmlDeviceGetEnforcedPowerLimit,
                   "nvmlDeviceGetEnforcedPowerLimit"));
static_assert(same(ours::default_power_limit, nvmlDeviceGetPowerManagementDefaultLimit,
                   "nvmlDeviceGetPowerManagementDefaultLimit"));
static_assert(same(ours::generation, nvmlDeviceGetCurrPcieLinkGeneration,
                   "nvmlDeviceGetCurrPcieLinkGeneration"));
static_assert(same(ours::lanes, nvmlDeviceGetCurrPcieLinkWidth, "nvmlDeviceGetCurrPcieLinkWidth"));
static_assert(same(ours::most_generation, nvmlDeviceGetMaxPcieLinkGeneration,
                   "nvmlDeviceGetMaxPcieLinkGeneration"));
static_assert(same(ours::most_lanes, nvmlDeviceGetMaxPcieLinkWidth,
                   "nvmlDeviceGetMaxPcieLinkWidth"));
static_assert(same(ours::clock_events, nvmlDeviceGetCurrentClocksEventReasons,
                   "nvmlDeviceGetCurrentClocksEventReasons"));
static_assert(same(ours::older_clock_events, nvmlDeviceGetCurrentClocksThrottleReasons,
                   "nvmlDeviceGetCurrentClocksThrottleReasons"));
static_assert(same(ours::nvlink_state, nvmlDeviceGetNvLinkState, "nvmlDeviceGetNvLinkState"));
static_assert(same(ours::nvlink_remote_type, nvmlDeviceGetNvLinkRemoteDeviceType,
                   "nvmlDeviceGetNvLinkRemoteDeviceType"));
static_assert(same(ours::nvlink_remote, nvmlDeviceGetNvLinkRemotePciInfo_v2,
                   "nvmlDeviceGetNvLinkRemotePciInfo_v2"));
static_assert(same(ours::p2p_status, nvmlDeviceGetP2PStatus, "nvmlDeviceGetP2PStatus"));

static_assert(ours::success == NVML_SUCCESS);
static_assert(ours::no_permission == NVML_ERROR_NO_PERMISSION);
static_assert(ours::driver_not_loaded == NVML_ERROR_DRIVER_NOT_LOADED);
static_assert(ours::enabled == NVML_FEATURE_ENABLED);
static_assert(ours::memory_clock == NVML_CLOCK_MEM);
static_assert(ours::remote_switch == NVML_NVLINK_DEVICE_TYPE_SWITCH);
static_assert(ours::p2p_read == NVML_P2P_CAPS_INDEX_READ);
static_assert(ours::p2p_write == NVML_P2P_CAPS_INDEX_WRITE);
static_assert(ours::p2p_ok == NVML_P2P_STATUS_OK);
static_assert(ours::p2p_unknown == NVML_P2P_STATUS_UNKNOWN);
static_assert(ours::hardware_slowdown == nvmlClocksThrottleReasonHwSlowdown);
static_assert(ours::thermal_slowdown == (nvmlClocksThrottleReasonSwThermalSlowdown |
                                         nvmlClocksThrottleReasonHwThermalSlowdown));
static_assert(ours::power_brake == nvmlClocksThrottleReasonHwPowerBrakeSlowdown);
static_assert(ours::text_size >= NVML_DEVICE_NAME_V2_BUFFER_SIZE);
static_assert(ours::text_size >= NVML_DEVICE_UUID_V2_BUFFER_SIZE);
static_assert(ours::text_size > NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE);
static_assert(ours::most_nvlinks >= NVML_NVLINK_MAX_LINKS);
static_assert(ours::MemoryV2{}.version == nvmlMemory_v2);

static_assert(sizeof(ours::PciInfo) == sizeof(nvmlPciInfo_t));
static_assert(offsetof(ours::PciInfo, domain) == offsetof(nvmlPciInfo_t, domain));
static_assert(offsetof(ours::PciInfo, bus) == offsetof(nvmlPciInfo_t, bus));
static_assert(offsetof(ours::PciInfo, device) == offsetof(nvmlPciInfo_t, device));

static_assert(sizeof(ours::Memory) == sizeof(nvmlMemory_t));
static_assert(offsetof(ours::Memory, total) == offsetof(nvmlMemory_t, total));
static_assert(offsetof(ours::Memory, used) == offsetof(nvmlMemory_t, used));

static_assert(sizeof(ours::MemoryV2) == sizeof(nvmlMemory_v2_t));
static_assert(offsetof(ours::MemoryV2, version) == offsetof(nvmlMemory_v2_t, version));
static_assert(offsetof(ours::MemoryV2, total) == offsetof(nvmlMemory_v2_t, total));
static_assert(offsetof(ours::MemoryV2, used) == offsetof(nvmlMemory_v2_t, used));

static_assert(sizeof(ours::Utilization) == sizeof(nvmlUtilization_t));
static_assert(offsetof(ours::Utilization, gpu) == offsetof(nvmlUtilization_t, gpu));
