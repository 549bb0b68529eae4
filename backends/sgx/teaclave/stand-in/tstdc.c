/* Stands in for Intel's trusted C library. The heap has its signed size, so running out is real. */
#include <stdlib.h>
#include <string.h>

void *get_heap_base(void);
size_t get_heap_size(void);

/* It comes just before the bytes in use. The blocks are listed by address. */
struct block {
    struct block *next;
    size_t size;
};

static struct block *blocks;

/* Takes the first gap that fits. */
void *memalign(size_t alignment, size_t size) {
    size_t mask = (alignment - 1) | (sizeof(struct block) - 1);
    size_t from = (size_t)get_heap_base(), end = from + get_heap_size();
    for (struct block **link = &blocks;; link = &(*link)->next) {
        size_t start = (from + sizeof(struct block) + mask) & ~mask;
        size_t limit = *link ? (size_t)*link : end;
        if (start <= limit && size <= limit - start) {
            struct block *block = (struct block *)start - 1;
            *block = (struct block){*link, size};
            *link = block;
            return block + 1;
        }
        if (!*link) return NULL;
        from = (size_t)(*link + 1) + (*link)->size;
    }
}

void free(void *bytes) {
    struct block **link = &blocks;
    while (*link && (void *)(*link + 1) != bytes) link = &(*link)->next;
    if (!*link) abort();
    *link = (*link)->next;
}

void *memcpy(void *to, const void *from, size_t len) {
    void *at = to;
    __asm__ volatile("rep movsb" : "+D"(at), "+S"(from), "+c"(len) : : "memory");
    return to;
}

void *memmove(void *to, const void *from, size_t len) {
    if ((size_t)to - (size_t)from >= len) return memcpy(to, from, len);
    while (len--) ((char *)to)[len] = ((const char *)from)[len];
    return to;
}

void *memset(void *to, int byte, size_t len) {
    void *at = to;
    __asm__ volatile("rep stosb" : "+D"(at), "+c"(len) : "a"(byte) : "memory");
    return to;
}

int memcmp(const void *left, const void *right, size_t len) {
    const unsigned char *a = left, *b = right;
    for (size_t at = 0; at < len; at++) {
        if (a[at] != b[at]) return a[at] - b[at];
    }
    return 0;
}

int bcmp(const void *left, const void *right, size_t len) { return memcmp(left, right, len); }
