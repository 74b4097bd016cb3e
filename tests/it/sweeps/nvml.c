/* Stands in for NVML, with two GPUs that draw 100 W each. Their state is in files named $HOME/gpu-INDEX-WHAT. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef struct { unsigned version; unsigned long long total, reserved, free, used; } Memory;
typedef struct { unsigned pid; unsigned long long used; unsigned instance, compute_instance; } Process;

static unsigned long long state(long gpu, const char *what, unsigned long long usual) {
    char path[4096];
    snprintf(path, sizeof path, "%s/gpu-%ld-%s", getenv("HOME"), gpu - 1, what);
    FILE *file = fopen(path, "r");
    unsigned long long value;
    if (!file) return usual;
    if (fscanf(file, "%llu", &value) != 1) value = usual;
    fclose(file);
    return value;
}

int nvmlInit_v2(void) { return 0; }
int nvmlShutdown(void) { return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 2; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, long *gpu) { *gpu = index + 1; return 0; }
int nvmlDeviceGetClockInfo(long gpu, int kind, unsigned *megahertz) { *megahertz = state(gpu, "clock", 1400); return 0; }
int nvmlDeviceGetMaxClockInfo(long gpu, int kind, unsigned *megahertz) { *megahertz = 1400; return 0; }
int nvmlDeviceGetMemoryInfo_v2(long gpu, Memory *memory) { memory->used = state(gpu, "used", 1000); return 0; }

int nvmlDeviceGetCurrentClocksThrottleReasons(long gpu, unsigned long long *reasons) {
    *reasons = state(gpu, "reasons", 0);
    return 0;
}

int nvmlDeviceGetTotalEnergyConsumption(long gpu, unsigned long long *millijoules) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    *millijoules = now.tv_sec * 100000ULL + now.tv_nsec / 10000;
    return 0;
}

int nvmlDeviceGetComputeRunningProcesses_v3(long gpu, unsigned *count, Process *processes) {
    unsigned pid = state(gpu, "process", 0), room = *count;
    *count = pid != 0;
    if (*count > room) return 7;
    if (pid) processes[0] = (Process){.pid = pid};
    return 0;
}
