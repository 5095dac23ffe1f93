// Calls both units, and counts the fat binaries that were registered and loaded for them.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <hsa/hsa.h>
#include <stdio.h>
#include <string.h>

int first(void);
int second(void);

static int registrations, loads;

// Each unit's constructor finds this definition before the HIP runtime's.
void* __hipRegisterFatBinary(const void* fat_binary) {
    registrations++;
    void* (*next)(const void*) = dlsym(RTLD_NEXT, "__hipRegisterFatBinary");
    return next(fat_binary);
}

static hsa_status_t find_unit_kernel(hsa_executable_t executable, hsa_executable_symbol_t symbol,
                                     void* found) {
    uint32_t length;
    hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH, &length);
    char name[length + 1];
    hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME, name);
    name[length] = '\0';
    *(int*)found |= !strcmp(name, "first_kernel.kd") || !strcmp(name, "second_kernel.kd");
    return HSA_STATUS_SUCCESS;
}

// HIP calls this at the end of each load, also of its own copy kernels, which are not counted.
hsa_status_t hsa_executable_freeze(hsa_executable_t executable, const char* options) {
    __typeof__(hsa_executable_freeze)* next = dlsym(RTLD_NEXT, "hsa_executable_freeze");
    hsa_status_t status = next(executable, options);
    int found = 0;
    hsa_executable_iterate_symbols(executable, find_unit_kernel, &found);
    loads += found;
    return status;
}

int main(void) {
    for (int round = 0; round < 2; round++) {
        printf("first %d\n", first());
        printf("second %d\n", second());
    }
    printf("registered %d\nloaded %d\n", registrations, loads);
}
