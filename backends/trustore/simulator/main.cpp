// Plays the host for the simulated device. `src/lib.rs` is the other end of standard input and output.
#include <cstdint>
#include <cstdio>
#include <vector>

#include "Vtrustore.h"

namespace {

// What comes before each packet.
struct Order {
  uint32_t words, is_burst, delay_mask, least_delay, is_without_timer, is_stalling;
};

// Far above any deadline.
constexpr uint32_t kMostCycles = 500'000'000;

class Host {
 public:
  Host() {
    // The cipher's reset needs an edge.
    for (int cycle = 0; cycle < 16; cycle++) {
      device_.rst_n = cycle < 2 || cycle == 15;
      Tick();
    }
    device_.entropy_valid = 1;
  }

  // Replaces the packet with its reply. Returns each change on the pins, as a cycle and their new state.
  std::vector<uint32_t> Exchange(const Order& order, std::vector<uint32_t>& packet) {
    device_.test_delay_mask = order.delay_mask;
    device_.test_least_delay = order.least_delay;
    device_.test_without_timer = order.is_without_timer;
    for (uint32_t cycle = 0; !device_.word_in_ready && cycle < kMostCycles; cycle++) Tick();

    std::vector<uint32_t> changes;
    const size_t step = order.is_burst ? 4 : 1;
    size_t sent = 0, received = 0;
    for (uint32_t cycle = 0; received < packet.size() && cycle < kMostCycles; cycle++) {
      const bool is_willing = !order.is_stalling || cycle % 3 == 0;
      device_.word_out_ready = device_.burst_out_ready = is_willing;
      if (sent < packet.size() || device_.word_in_valid || device_.burst_in_valid) {
        Offer(order.is_burst, is_willing && sent < packet.size() ? &packet[sent] : nullptr);
      }
      if (changes.empty() || changes.back() != Pins()) changes.insert(changes.end(), {cycle, Pins()});
      if (device_.word_in_valid && device_.word_in_ready) sent += step;
      if (device_.burst_in_valid && device_.burst_in_ready) sent += step;
      if (is_willing && device_.word_out_valid) packet[received++] = device_.word_out;
      if (is_willing && device_.burst_out_valid) {
        for (int lane = 0; lane < 4; lane++) packet.at(received++) = device_.burst_out[lane];
      }
      Tick();
      if (received == packet.size()) changes.insert(changes.end(), {cycle + 1, Pins()});
    }
    if (received < packet.size()) changes.clear();
    return changes;
  }

 private:
  void Offer(bool is_burst, const uint32_t* words) {
    device_.word_in_valid = words && !is_burst;
    device_.burst_in_valid = words && is_burst;
    if (device_.word_in_valid) device_.word_in = words[0];
    for (int lane = 0; device_.burst_in_valid && lane < 4; lane++) device_.burst_in[lane] = words[lane];
    device_.eval();
  }

  // Every output but a reply's own bits. The last says that data shows while it is not valid.
  uint32_t Pins() const {
    const auto& burst = device_.burst_out;
    const bool is_stray = (!device_.word_out_valid && device_.word_out) ||
                          (!device_.burst_out_valid && (burst[0] | burst[1] | burst[2] | burst[3]));
    return device_.word_in_ready | device_.burst_in_ready << 1 | device_.word_out_valid << 2 |
           device_.burst_out_valid << 3 | device_.entropy_ready << 4 | is_stray << 5;
  }

  // The entropy port counts up from zero, so that the model can be given the same.
  void Tick() {
    const bool is_drawn = device_.entropy_valid && device_.entropy_ready;
    device_.clk = 1;
    device_.eval();
    device_.entropy += is_drawn;
    device_.clk = 0;
    device_.eval();
  }

  Vtrustore device_;
};

void Write(const std::vector<uint32_t>& words) { fwrite(words.data(), 4, words.size(), stdout); }

}  // namespace

int main() {
  Host host;
  for (Order order; fread(&order, sizeof order, 1, stdin) == 1;) {
    std::vector<uint32_t> packet(order.words);
    if (fread(packet.data(), 4, packet.size(), stdin) != packet.size()) return 1;
    const std::vector<uint32_t> changes = host.Exchange(order, packet);
    if (changes.empty()) return 1;
    Write(packet);
    Write({static_cast<uint32_t>(changes.size() / 2)});
    Write(changes);
    fflush(stdout);
  }
}
