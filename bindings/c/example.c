/* Asks about one item, and exits as `circlegame query` does.
 * usage: example URL "$(cat NAME.pub)" ITEM */
#include <stdio.h>

#include "circlegame.h"

int main(int argc, const char *const *argv) {
  if (argc != 4) return 2;
  circlegame_options options = {
      .servers = &argv[1],
      .server_count = 1,
      .providers = &argv[2],
      .provider_count = 1,
      .allow_simulated = true, /* On real hardware, set .policy in its place. */
  };
  circlegame_client *client;
  circlegame_status status = circlegame_client_new(&options, &client);
  if (status == CIRCLEGAME_OK) status = circlegame_query(client, argv[3], NULL);
  circlegame_client_free(client);

  if (status == CIRCLEGAME_CLEAR || status == CIRCLEGAME_LISTED) {
    puts(status == CIRCLEGAME_LISTED ? "listed" : "clear");
    return status == CIRCLEGAME_LISTED;
  }
  fprintf(stderr, "error: %s\n", circlegame_last_error());
  return 2;
}
