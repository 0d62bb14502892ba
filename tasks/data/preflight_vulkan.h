/* The few declarations of Vulkan 1.0 that the probe needs. A test holds them against vulkan_core.h.
 *
 * SPDX-License-Identifier: Apache-2.0
 */
#ifndef PREFLIGHT_VULKAN_H
#define PREFLIGHT_VULKAN_H

#include <stdint.h>

enum { RESULT_SUCCESS = 0, TYPE_INSTANCE_CREATE_INFO = 1, DEVICE_NAME_SIZE = 256 };

typedef struct {
  int32_t sType;
  const void *pNext;
  uint32_t flags;
  const void *pApplicationInfo; /* NULL asks for Vulkan 1.0 */
  uint32_t enabledLayerCount;
  const char *const *ppEnabledLayerNames;
  uint32_t enabledExtensionCount;
  const char *const *ppEnabledExtensionNames;
} InstanceCreateInfo;

typedef struct {
  uint32_t apiVersion, driverVersion, vendorID, deviceID;
  int32_t deviceType;
  char deviceName[DEVICE_NAME_SIZE];
  uint8_t pipelineCacheUUID[16];
  uint64_t limits[63];
  uint32_t sparseProperties[5];
} DeviceProperties;

typedef int32_t (*CreateInstance)(const InstanceCreateInfo *info, const void *allocator, void **instance);
typedef void (*DestroyInstance)(void *instance, const void *allocator);
typedef int32_t (*EnumerateDevices)(void *instance, uint32_t *count, void **devices);
typedef void (*GetProperties)(void *device, DeviceProperties *properties);

#endif
