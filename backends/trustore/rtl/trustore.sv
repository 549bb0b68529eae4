// The device: PicoRV32, its memories, the cipher, and the mailbox with its timer.
//
// A missed deadline resets the processor and the cipher, and the firmware starts by wiping every memory.
module trustore #(
    // The firmware, with the device's key pair in its last 64 bytes.
    parameter IMAGE = "image.hex",
    // A power of two.
    parameter int STORE_WORDS = 65536
) (
`ifdef TEST_PINS
    // Each access to the store waits for as many cycles as its address gives under this mask,
    input logic [7:0] test_delay_mask,
    // with these bits set.
    input logic [7:0] test_least_delay,
    // A reply leaves as soon as it is ready.
    input logic test_without_timer,
`endif
    input logic clk,
    input logic rst_n,

    // For memory-mapped I/O.
    input  logic        word_in_valid,
    output logic        word_in_ready,
    input  logic [31:0] word_in,
    output logic        word_out_valid,
    input  logic        word_out_ready,
    output logic [31:0] word_out,

    // For DMA.
    input  logic         burst_in_valid,
    output logic         burst_in_ready,
    input  logic [127:0] burst_in,
    output logic         burst_out_valid,
    input  logic         burst_out_ready,
    output logic [127:0] burst_out,

    // From a generator on the same chip, which must give uniform and secret words.
    input  logic        entropy_valid,
    output logic        entropy_ready,
    input  logic [31:0] entropy
);
  localparam int ROM_WORDS = 32768, RAM_WORDS = 32768;

  // Bits 28 to 30 of an address. The firmware's `link.ld` and `board.rs` have them too.
  localparam logic [2:0] ROM = 0, RAM = 1, MAILBOX = 2, STORE = 3, CIPHER = 4, CONTROL = 5, ENTROPY = 6;

  logic is_missed, has_work, is_waiting, is_timer_due, is_due;
  logic [7:0] kind, records;
  logic [8:0] blocks;

  logic [3:0] restart_cycles;
  always_ff @(posedge clk) begin
    if (!rst_n || is_missed) restart_cycles <= '1;
    else if (restart_cycles != 0) restart_cycles <= restart_cycles - 1;
  end
  wire core_rst_n = rst_n && restart_cycles == 0;

  // The processor announces each access one cycle early, so the first three units never make it wait.
  logic bus_valid, bus_ready, early_write;
  logic [31:0] bus_address, bus_write_data, bus_read_data, early_address, early_data;
  logic [3:0] bus_write_bytes, early_bytes;
  wire [2:0] unit = bus_address[30:28];
  wire [2:0] early_unit = early_address[30:28];
  wire is_asking = bus_valid && core_rst_n;
  wire is_write = bus_write_bytes != 0;

  picorv32 #(
      .BARREL_SHIFTER(1),
      .ENABLE_COUNTERS(0),
      .ENABLE_DIV(1),
      .ENABLE_FAST_MUL(1)
  ) processor (
      .clk,
      .resetn(core_rst_n),
      .mem_valid(bus_valid),
      .mem_ready(bus_ready),
      .mem_addr(bus_address),
      .mem_wdata(bus_write_data),
      .mem_wstrb(bus_write_bytes),
      .mem_rdata(bus_read_data),
      .mem_la_write(early_write),
      .mem_la_addr(early_address),
      .mem_la_wdata(early_data),
      .mem_la_wstrb(early_bytes),
      .pcpi_wr(1'b0),
      .pcpi_rd(32'b0),
      .pcpi_wait(1'b0),
      .pcpi_ready(1'b0),
      .irq(32'b0)
  );

  logic [31:0] rom_data, ram_data, mailbox_data, store_data, cipher_data;

  block_ram #(
      .WORDS(ROM_WORDS),
      .IMAGE(IMAGE)
  ) rom (
      .clk,
      .address(early_address[2+:$clog2(ROM_WORDS)]),
      .write_bytes(4'b0),
      .write_data(32'b0),
      .read_data(rom_data)
  );

  block_ram #(
      .WORDS(RAM_WORDS)
  ) ram (
      .clk,
      .address(early_address[2+:$clog2(RAM_WORDS)]),
      .write_bytes(early_write && early_unit == RAM ? early_bytes : 4'b0),
      .write_data(early_data),
      .read_data(ram_data)
  );

  mailbox mailbox (
      .address(early_address[12:2]),
      .write_bytes(early_write && early_unit == MAILBOX ? early_bytes : 4'b0),
      .write_data(early_data),
      .read_data(mailbox_data),
      .finish(is_asking && unit == CONTROL && is_write),
      .*
  );

  timer #(
      .STORE_WORDS(STORE_WORDS)
  ) timer (
      .is_running(is_waiting),
      .is_due(is_timer_due),
      .*
  );

  // The store has a handshake, so that a larger and slower memory can take its place.
  logic [7:0] store_delay;
  logic [8:0] store_cycles;
  wire is_store_asked = is_asking && unit == STORE;
  wire is_store_done = store_cycles > 9'(store_delay);
  always_ff @(posedge clk) store_cycles <= is_store_asked && !is_store_done ? store_cycles + 1 : 0;

  block_ram #(
      .WORDS(STORE_WORDS)
  ) store (
      .clk,
      .address(bus_address[2+:$clog2(STORE_WORDS)]),
      .write_bytes(is_store_asked ? bus_write_bytes : 4'b0),
      .write_data(bus_write_data),
      .read_data(store_data)
  );

`ifdef TEST_PINS
  assign store_delay = bus_address[17:10] & test_delay_mask | test_least_delay;
  assign is_due = test_without_timer ? is_waiting && !has_work : is_timer_due;
`else
  assign store_delay = 0;
  assign is_due = is_timer_due;
`endif

  logic is_cipher_done;
  cipher cipher (
      .clk,
      .rst_n(core_rst_n),
      .is_asked(is_asking && unit == CIPHER),
      .is_write,
      .address(bus_address[7:0]),
      .write_data(bus_write_data),
      .is_done(is_cipher_done),
      .read_data(cipher_data)
  );

  assign entropy_ready = is_asking && unit == ENTROPY;

  always_comb begin
    case (unit)
      // A write hangs until the deadline, so a stack that overflows restarts the device.
      ROM: {bus_ready, bus_read_data} = {!is_write, rom_data};
      RAM: {bus_ready, bus_read_data} = {1'b1, ram_data};
      MAILBOX: {bus_ready, bus_read_data} = {1'b1, mailbox_data};
      STORE: {bus_ready, bus_read_data} = {is_store_done, store_data};
      CIPHER: {bus_ready, bus_read_data} = {is_cipher_done, cipher_data};
      // A write ends the processor's turn, and a read waits for the next. The second word is the store's size.
      CONTROL: {bus_ready, bus_read_data} = {is_write || has_work || bus_address[2], 32'(STORE_WORDS)};
      ENTROPY: {bus_ready, bus_read_data} = {entropy_valid, entropy};
      default: {bus_ready, bus_read_data} = '0;
    endcase
  end
endmodule
