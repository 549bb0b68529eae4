/* The C client for the cases in crates/circlegame/tests/product/clients, which say what it does. */
#define _POSIX_C_SOURCE 200809L
#undef NDEBUG
#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "circlegame.h"

static void check_misuse(circlegame_client *client) {
  circlegame_client *none = client;
  circlegame_options empty = {0};
  assert(circlegame_client_new(&empty, &none) == CIRCLEGAME_ERROR_USAGE && none == NULL);
  assert(strstr(circlegame_last_error(), "server"));
  assert(circlegame_client_new(NULL, &none) == CIRCLEGAME_ERROR_USAGE);
  assert(circlegame_client_new(&empty, NULL) == CIRCLEGAME_ERROR_USAGE);
  circlegame_client_free(NULL);

  circlegame_answer answers[2] = {{.status = CIRCLEGAME_CLEAR}, {.status = CIRCLEGAME_CLEAR}};
  const char *items[] = {"a.example", NULL};
  assert(circlegame_query_many(client, items, 2, NULL, NULL, answers) == CIRCLEGAME_ERROR_USAGE);
  assert(answers[0].status == CIRCLEGAME_ERROR_USAGE && answers[1].status == answers[0].status);
  assert(circlegame_query_many(client, items, 1, "\xff", NULL, NULL) == CIRCLEGAME_ERROR_USAGE);
  assert(circlegame_query_many(client, NULL, 0, NULL, NULL, NULL) == CIRCLEGAME_OK);
  assert(circlegame_query(NULL, items[0], NULL) == CIRCLEGAME_ERROR_USAGE);
  assert(circlegame_password(client, NULL, 5, NULL) == CIRCLEGAME_ERROR_USAGE);
  assert(circlegame_contents(client, NULL, 5, NULL) == CIRCLEGAME_ERROR_USAGE);
  assert(circlegame_file(client, "/", NULL) == CIRCLEGAME_ERROR_ITEM);

  pid_t child = fork();
  if (child == 0) {
    circlegame_status status = circlegame_query(client, items[0], NULL);
    circlegame_client_free(client);
    _exit((int)status);
  }
  int end;
  assert(waitpid(child, &end, 0) == child && WEXITSTATUS(end) == CIRCLEGAME_ERROR_USAGE);
}

static void print(const circlegame_answer *answer) {
  if (answer->status == CIRCLEGAME_CLEAR) {
    puts("clear");
  } else if (answer->status != CIRCLEGAME_LISTED) {
    printf("error %s\n", circlegame_last_error());
  } else if (answer->value_type == CIRCLEGAME_VALUE_COUNT) {
    printf("listed %" PRIu64 "\n", answer->count);
  } else {
    assert(strlen((const char *)answer->value) == answer->value_length);
    printf("listed %s\n", answer->value);
  }
  fflush(stdout);
}

int main(int argc, const char *const *argv) {
  const char *provider = getenv("PROVIDER");
  circlegame_options options = {
      .servers = &argv[1],
      .server_count = (size_t)argc - 1,
      .providers = &provider,
      .provider_count = 1,
      .token = getenv("TOKEN"),
      .allow_simulated = getenv("ALLOW_SIMULATED") != NULL,
      .connect_timeout_ms = 2000,
  };
  circlegame_client *client;
  assert(circlegame_client_new(&options, &client) == CIRCLEGAME_OK);
  check_misuse(client);

  char verb[16], text[1024];
  while (scanf("%15s %1023[^\n]", verb, text) == 2) {
    circlegame_answer answer;
    circlegame_status status =
        !strcmp(verb, "query")      ? circlegame_query(client, text, &answer)
        : !strcmp(verb, "password") ? circlegame_password(client, text, strlen(text), &answer)
                                    : circlegame_file(client, text, &answer);
    assert(status == answer.status);
    assert(status != CIRCLEGAME_CLEAR || circlegame_client_connect(client) == CIRCLEGAME_OK);
    print(&answer);
  }
  circlegame_client_free(client);
  return 0;
}
