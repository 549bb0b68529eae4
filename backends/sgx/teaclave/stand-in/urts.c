/* Stands in for Intel's loader. It maps an image into ordinary memory, with its heap behind it. An
 * enclave's id is its address. Like Intel's, it links nothing: the image must be whole. */
#include <elf.h>
#include <fcntl.h>
#include <sgx_edger8r.h>
#include <sgx_urts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "entry.h"

/* For the image's segments. The enclave's record is kept in the last page of this. */
#define IMAGE_ROOM ((size_t)16 << 20)

/* What the stand-in for sgx_sign appends: this, and the heap's size in twenty digits. */
#define MARK "stand-in"
#define TRAILER_LEN (sizeof MARK - 1 + 20)

static struct entry *record(char *base) { return (struct entry *)(base + IMAGE_ROOM) - 1; }

static int read_at(int file, void *to, size_t len, size_t at) {
    return pread(file, to, len, (off_t)at) == (ssize_t)len;
}

static int relocate(char *base, const Elf64_Dyn *dynamic) {
    size_t table = 0, len = 0;
    for (; dynamic->d_tag != DT_NULL; dynamic++) {
        if (dynamic->d_tag == DT_NEEDED || dynamic->d_tag == DT_TEXTREL) return 0;
        if (dynamic->d_tag == DT_RELA) table = dynamic->d_un.d_ptr;
        if (dynamic->d_tag == DT_RELASZ) len = dynamic->d_un.d_val;
    }
    const Elf64_Rela *entries = (const Elf64_Rela *)(base + table);
    for (size_t n = 0; n < len / sizeof *entries; n++) {
        if (ELF64_R_TYPE(entries[n].r_info) != R_X86_64_RELATIVE) return 0;
        *(char **)(base + entries[n].r_offset) = base + entries[n].r_addend;
    }
    return 1;
}

static int load(int file, char *base) {
    Elf64_Ehdr header;
    const Elf64_Dyn *dynamic = NULL;
    if (!read_at(file, &header, sizeof header, 0)) return 0;
    for (size_t n = 0; n < header.e_phnum; n++) {
        Elf64_Phdr part;
        if (!read_at(file, &part, sizeof part, header.e_phoff + n * sizeof part)) return 0;
        if (part.p_vaddr + part.p_memsz > IMAGE_ROOM - sizeof(struct entry)) return 0;
        if (part.p_type == PT_DYNAMIC) dynamic = (const Elf64_Dyn *)(base + part.p_vaddr);
        if (part.p_type != PT_LOAD) continue;
        if (!read_at(file, base + part.p_vaddr, part.p_filesz, part.p_offset)) return 0;
    }
    return dynamic && relocate(base, dynamic);
}

sgx_status_t sgx_create_enclave(const char *name, const int debug, sgx_launch_token_t *token,
                                int *is_token_new, sgx_enclave_id_t *id, sgx_misc_attribute_t *misc) {
    (void)debug, (void)token, (void)is_token_new, (void)misc;
    int file = open(name, O_RDONLY | O_CLOEXEC);
    if (file < 0) return SGX_ERROR_ENCLAVE_FILE_ACCESS;
    sgx_status_t status = SGX_ERROR_INVALID_METADATA;
    char trailer[TRAILER_LEN + 1] = {0};
    size_t at = (size_t)lseek(file, 0, SEEK_END) - TRAILER_LEN;
    if (read_at(file, trailer, TRAILER_LEN, at) && !memcmp(trailer, MARK, sizeof MARK - 1)) {
        size_t heap_size = strtoul(trailer + sizeof MARK - 1, NULL, 10), size = IMAGE_ROOM + heap_size;
        char *base = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (base == MAP_FAILED) {
            status = SGX_ERROR_MEMORY_MAP_FAILURE;
        } else if (load(file, base)) {
            *record(base) = (struct entry){base, base + IMAGE_ROOM, size, heap_size, NULL};
            *id = (sgx_enclave_id_t)base;
            status = SGX_SUCCESS;
        } else {
            munmap(base, size);
            status = SGX_ERROR_INVALID_ENCLAVE;
        }
    }
    close(file);
    return status;
}

sgx_status_t sgx_destroy_enclave(const sgx_enclave_id_t id) {
    return munmap((void *)id, record((char *)id)->size) ? SGX_ERROR_INVALID_ENCLAVE_ID : SGX_SUCCESS;
}

sgx_status_t sgx_ecall(const sgx_enclave_id_t id, const int index, const void *ocalls, void *arguments) {
    if (index != 0 || !ocalls) return SGX_ERROR_INVALID_FUNCTION;
    struct entry entry = *record((char *)id);
    entry.arguments = arguments;
    /* The first segment holds the image's header. */
    __typeof__(enclave_entry) *enter = (__typeof__(enclave_entry) *)(id + ((Elf64_Ehdr *)id)->e_entry);
    return enter(&entry);
}
