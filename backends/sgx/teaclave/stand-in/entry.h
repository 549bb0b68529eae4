/* A stand-in for Intel's SDK, for tests on a machine without it. It protects nothing.
 *
 * This is how its loader calls its runtime. */
#include <sgx_error.h>
#include <stddef.h>

struct entry {
    char *base, *heap;
    size_t size, heap_size;
    void *arguments;
};

sgx_status_t enclave_entry(const struct entry *entry);

/* What the stand-in for sgx_edger8r writes. */
sgx_status_t stand_in_bridge(void *arguments);
