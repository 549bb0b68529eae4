/* Stands in for Intel's trusted runtime and services, inside the enclave's image. */
#include <sgx_trts.h>
#include <sgx_utils.h>
#include <stdlib.h>
#include <string.h>

#include "entry.h"

static struct entry enclave;
static void *exit_point[5];
static int has_crashed;

sgx_status_t enclave_entry(const struct entry *entry) {
    if (has_crashed || __builtin_setjmp(exit_point)) return SGX_ERROR_ENCLAVE_CRASHED;
    enclave = *entry;
    return stand_in_bridge(entry->arguments);
}

void abort(void) {
    has_crashed = 1;
    __builtin_longjmp(exit_point, 1);
}

void *get_heap_base(void) { return enclave.heap; }

size_t get_heap_size(void) { return enclave.heap_size; }

/* As in Intel's, an empty range counts as one byte. */
int sgx_is_outside_enclave(const void *address, size_t size) {
    size_t first = (size_t)address, last = first + size - (size > 0), base = (size_t)enclave.base;
    return first <= last && (last < base || first >= base + enclave.size);
}

sgx_status_t sgx_read_rand(unsigned char *bytes, size_t len) {
    if (len == 0) return SGX_ERROR_INVALID_PARAMETER;
    for (size_t at = 0; at < len; at += sizeof(unsigned long long)) {
        unsigned long long word;
        while (!__builtin_ia32_rdrand64_step(&word)) {}
        memcpy(bytes + at, &word, len - at < sizeof word ? len - at : sizeof word);
    }
    return SGX_SUCCESS;
}

/* No quoting enclave takes a report without a MAC, and no client one in debug mode. */
sgx_status_t sgx_create_report(const sgx_target_info_t *target, const sgx_report_data_t *data,
                               sgx_report_t *report) {
    (void)target;
    unsigned int state;
    __asm__("xgetbv" : "=a"(state) : "c"(0) : "edx");
    memset(report, 0, sizeof *report);
    report->body.attributes.flags = SGX_FLAGS_INITTED | SGX_FLAGS_MODE64BIT | SGX_FLAGS_DEBUG;
    report->body.attributes.xfrm = state & (SGX_XFRM_LEGACY | SGX_XFRM_AVX512);
    report->body.report_data = *data;
    return SGX_SUCCESS;
}
