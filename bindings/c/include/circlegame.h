/* circlegame's client. docs/clients.md says how to build and use it.
 *
 * A string is UTF-8 and ends in a zero byte, unless it comes with a length. No function keeps a
 * pointer that it was given. Many threads can use one client at once. */

#ifndef CIRCLEGAME_H
#define CIRCLEGAME_H

/* Generated from the Rust source, by `cargo run -p circlegame-generate c`. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// How a call ended. Only `CIRCLEGAME_CLEAR` means that an item is not listed. Every status above
// `CIRCLEGAME_LISTED` is an error, and `circlegame_last_error` has its cause.
typedef enum circlegame_status {
  // A call that asks nothing has succeeded.
  CIRCLEGAME_OK = 0,
  // The item is not listed.
  CIRCLEGAME_CLEAR = 1,
  // The item is listed.
  CIRCLEGAME_LISTED = 2,
  // The item cannot be read, or the dictionary lists no such thing.
  CIRCLEGAME_ERROR_ITEM = 3,
  // The server cannot be reached, or will not answer now.
  CIRCLEGAME_ERROR_UNAVAILABLE = 4,
  // The server or its dictionary does not pass the options.
  CIRCLEGAME_ERROR_UNTRUSTED = 5,
  // An option or an argument is wrong.
  CIRCLEGAME_ERROR_USAGE = 6,
  // A fault in this library.
  CIRCLEGAME_ERROR_INTERNAL = 7,
} circlegame_status;

// What a hit's value is.
typedef enum circlegame_value_type {
  // It is no hit, or the dictionary has no values.
  CIRCLEGAME_VALUE_NONE = 0,
  // A number, in `count`.
  CIRCLEGAME_VALUE_COUNT = 1,
  // A stranger's text, in `value`. Escape it before you show it.
  CIRCLEGAME_VALUE_TEXT = 2,
  // Bytes, in `value`.
  CIRCLEGAME_VALUE_BYTES = 3,
} circlegame_value_type;

// A connection to each server, and one thread that tends them.
typedef struct circlegame_client circlegame_client;

// A client's options. Start from all zeros: only the servers and the providers have no default.
typedef struct circlegame_options {
  // One ws:// or wss:// URL, or one for each shard.
  const char *const *servers;
  // How many there are.
  size_t server_count;
  // The contents of each `.pub` file whose key may sign the dictionary.
  const char *const *providers;
  // How many there are.
  size_t provider_count;
  // The contents of a policy file, which lists the trusted applications to accept.
  const char *policy;
  // The dictionary's name. The default is the name in the first key.
  const char *name;
  // The server's bearer token.
  const char *token;
  // Certificate authorities in PEM to trust for wss://, besides the platform's.
  const char *authorities;
  // socks5://HOST:PORT or http://HOST:PORT.
  const char *proxy;
  // Refuses a dictionary whose version is lower.
  uint64_t min_version;
  // Refuses a dictionary that was built longer ago.
  uint32_t max_age_seconds;
  // The deadline of each call. The default is 30 seconds.
  uint32_t timeout_ms;
  // A limit for connecting alone. The deadline then counts only the rest.
  uint32_t connect_timeout_ms;
  // Accepts a server that no hardware protects. Its host can read every query.
  bool allow_simulated;
  // Sends no pings while idle, which spares a battery.
  bool no_keep_alive;
} circlegame_options;

// The outcome for one item.
typedef struct circlegame_answer {
  // Clear, listed or an error.
  enum circlegame_status status;
  // Which of the next fields holds a value.
  enum circlegame_value_type value_type;
  // A count.
  uint64_t count;
  // The version of the dictionary that answered, or 0 after an error.
  uint64_t version;
  // The length of a text or of bytes.
  size_t value_length;
  // A text or bytes, and then a zero byte.
  uint8_t value[33];
} circlegame_answer;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Checks the options, and makes a client. It connects at its first call, so the server may be down.
// It returns `CIRCLEGAME_OK`, or an error and NULL in `*client`.
//
// # Safety
// Each pointer, in the options too, is NULL or valid.
enum circlegame_status circlegame_client_new(const struct circlegame_options *options,
                                             struct circlegame_client **client);

// Connects now if need be, checks each server against the options, and returns `CIRCLEGAME_OK` or an
// error. A server can time what follows, so do not call it just before you ask about a file.
//
// # Safety
// The pointer is NULL or valid.
enum circlegame_status circlegame_client_connect(const struct circlegame_client *client);

// Closes a client. NULL is allowed.
//
// # Safety
// The client came from `circlegame_client_new`, and no thread uses it any more.
void circlegame_client_free(struct circlegame_client *client);

// Asks about one hash, name, URL, address, phone number or text, as people write it. `answer` may be
// NULL.
//
// # Safety
// Each pointer is NULL or valid.
enum circlegame_status circlegame_query(const struct circlegame_client *client,
                                        const char *item,
                                        struct circlegame_answer *answer);

// Asks about `count` items in one call, and writes as many `answers`, unless that is NULL. It returns
// the greatest of their statuses: an item that cannot be read has an error of its own.
//
// `kind` is NULL, or a kind to read them as, such as "text". `region` is NULL, or a country whose
// national phone numbers are read, such as "GB".
//
// # Safety
// Each pointer is NULL or valid, `items` and `answers` for `count` elements.
enum circlegame_status circlegame_query_many(const struct circlegame_client *client,
                                             const char *const *items,
                                             size_t count,
                                             const char *kind,
                                             const char *region,
                                             struct circlegame_answer *answers);

// Asks about a password of `length` bytes, exactly as it is. `answer` may be NULL.
//
// # Safety
// Each pointer is NULL or valid, `password` for `length` bytes.
enum circlegame_status circlegame_password(const struct circlegame_client *client,
                                           const char *password,
                                           size_t length,
                                           struct circlegame_answer *answer);

// Asks about the file at `path`, by its hashes. It opens no archive. `answer` may be NULL.
//
// # Safety
// Each pointer is NULL or valid.
enum circlegame_status circlegame_file(const struct circlegame_client *client,
                                       const char *path,
                                       struct circlegame_answer *answer);

// Like `circlegame_file`, for a file's contents in memory.
//
// # Safety
// Each pointer is NULL or valid, `contents` for `length` bytes.
enum circlegame_status circlegame_contents(const struct circlegame_client *client,
                                           const uint8_t *contents,
                                           size_t length,
                                           struct circlegame_answer *answer);

// The cause of this thread's last error, or an empty string. It never repeats an item. It is valid
// until this thread's next call of another function.
const char *circlegame_last_error(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* CIRCLEGAME_H */
