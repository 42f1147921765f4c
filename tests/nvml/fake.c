/* A stand-in for libnvidia-ml.so.1: two RTX A6000s with a bridge. FAKE_NVML picks what is wrong. */

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#if __has_include(<nvml.h>)
#include <nvml.h>
#else
typedef void* nvmlDevice_t;
typedef unsigned nvmlReturn_t, nvmlEnableState_t, nvmlClockType_t, nvmlIntNvLinkDeviceType_t,
    nvmlGpuP2PCapsIndex_t, nvmlGpuP2PStatus_t;
typedef struct {
  char busIdLegacy[16];
  unsigned domain, bus, device, pciDeviceId, pciSubSystemId;
  char busId[32];
} nvmlPciInfo_t;
typedef struct {
  unsigned long long total, free, used;
} nvmlMemory_t;
typedef struct {
  unsigned version;
  unsigned long long total, reserved, free, used;
} nvmlMemory_v2_t;
typedef struct {
  unsigned gpu, memory;
} nvmlUtilization_t;
#endif

enum {
  ok = 0,
  invalid = 2,
  unsupported = 3,
  no_permission = 4,
  lost = 15,
  mismatch = 18,
  wrong_version = 25
};
static const unsigned long long mib = 1 << 20;

static int is(const char* fault) {
  const char* chosen = getenv("FAKE_NVML");
  return chosen && strcmp(chosen, fault) == 0;
}
static unsigned index_of(nvmlDevice_t device) { return (unsigned)(uintptr_t)device - 1; }
static int second_is(nvmlDevice_t device, const char* fault) {
  return index_of(device) == 1 && is(fault);
}
static nvmlReturn_t give(unsigned* place, unsigned value) {
  *place = value;
  return ok;
}
static nvmlReturn_t locate(unsigned index, nvmlPciInfo_t* pci) {
  *pci = (nvmlPciInfo_t){.bus = 0xa1 + index};
  return ok;
}

nvmlReturn_t nvmlInit_v2(void) {
  while (is("hang")) pause();
  if (is("crash")) _exit(1);
  return is("mismatch") ? mismatch : ok;
}
nvmlReturn_t nvmlShutdown(void) { return ok; }
const char* nvmlErrorString(nvmlReturn_t result) {
  return (int)result == lost ? "GPU is lost" : "Driver/library version mismatch";
}
nvmlReturn_t nvmlSystemGetDriverVersion(char* text, unsigned size) {
  snprintf(text, size, "550.54.14");
  return ok;
}
nvmlReturn_t nvmlSystemGetCudaDriverVersion(int* version) {
  *version = 12040;
  return ok;
}
nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count) { return give(count, 2); }
nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* device) {
  *device = (nvmlDevice_t)(uintptr_t)(index + 1);
  if (is("denied") && index == 0) return no_permission;
  return second_is(*device, "lost") ? lost : ok;
}
nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char* text, unsigned size) {
  snprintf(text, size, is("unlisted") ? "NVIDIA RTX A5500" : "NVIDIA RTX A6000");
  return ok;
}
nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* text, unsigned size) {
  snprintf(text, size, "GPU-%u0000000-0000", index_of(device));
  return ok;
}
nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t* pci) {
  return locate(index_of(device), pci);
}
nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t* memory) {
  *memory = (nvmlMemory_t){.total = 49140 * mib, .used = 600 * mib};
  return ok;
}
nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t* use) {
  *use = (nvmlUtilization_t){.gpu = second_is(device, "busy") ? 70 : 0};
  return ok;
}
nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int* major, int* minor) {
  *major = 8;
  *minor = 6;
  return ok;
}
nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned* mhz) {
  return give(mhz, type == 2 ? 8000 : 2100);
}
nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned* milliwatts) {
  return give(milliwatts, second_is(device, "limited") ? 200000 : 300000);
}
nvmlReturn_t nvmlDeviceGetPowerManagementDefaultLimit(nvmlDevice_t device, unsigned* milliwatts) {
  return give(milliwatts, 300000);
}
nvmlReturn_t nvmlDeviceGetCurrPcieLinkGeneration(nvmlDevice_t device, unsigned* generation) {
  return give(generation, 1);
}
nvmlReturn_t nvmlDeviceGetMaxPcieLinkGeneration(nvmlDevice_t device, unsigned* generation) {
  return give(generation, 4);
}
nvmlReturn_t nvmlDeviceGetCurrPcieLinkWidth(nvmlDevice_t device, unsigned* lanes) {
  return give(lanes, second_is(device, "narrow") ? 2 : 16);
}
nvmlReturn_t nvmlDeviceGetMaxPcieLinkWidth(nvmlDevice_t device, unsigned* lanes) {
  return give(lanes, 16);
}
nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link, nvmlEnableState_t* up) {
  *up = !is("half-bridge") || link < 2;
  return link < 4 ? ok : invalid;
}
nvmlReturn_t nvmlDeviceGetNvLinkRemotePciInfo_v2(nvmlDevice_t device, unsigned link,
                                                 nvmlPciInfo_t* pci) {
  return locate(1 - index_of(device), pci);
}
nvmlReturn_t nvmlDeviceGetP2PStatus(nvmlDevice_t a, nvmlDevice_t b, nvmlGpuP2PCapsIndex_t what,
                                    nvmlGpuP2PStatus_t* status) {
  *status = is("no-writes") && what == 1 ? 5 : 0;
  return ok;
}

#ifdef OLD_DRIVER
nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device,
                                                       unsigned long long* reasons) {
  *reasons = second_is(device, "hot") ? 0x20 : 0x1;
  return ok;
}
#else
nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device,
                                                    unsigned long long* reasons) {
  *reasons = second_is(device, "hot") ? 0x48 : second_is(device, "brake") ? 0x88 : 0x4;
  return ok;
}
nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t* memory) {
  if (memory->version != (sizeof *memory | 2U << 24)) return wrong_version;
  memory->total = (is("unlisted") ? 24564 : 49140) * mib;
  memory->used = second_is(device, "busy") ? 10240 * mib : mib;
  return ok;
}
nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned* mode, unsigned* next) {
  return unsupported;
}
nvmlReturn_t nvmlDeviceGetNumGpuCores(nvmlDevice_t device, unsigned* cores) {
  return give(cores, is("unlisted") ? 10240 : 10752);
}
nvmlReturn_t nvmlDeviceGetMemoryBusWidth(nvmlDevice_t device, unsigned* bits) {
  return give(bits, 384);
}
nvmlReturn_t nvmlDeviceGetNvLinkRemoteDeviceType(nvmlDevice_t device, unsigned link,
                                                 nvmlIntNvLinkDeviceType_t* type) {
  *type = 0;
  return ok;
}
#endif
