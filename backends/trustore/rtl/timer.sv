// Says when a reply is due. That depends only on the packet's first word, which is in the clear:
// its kind, its records and its blocks.
//
// Each allowance is above the firmware's slowest path, with three cycles of delay on every
// access to the store. A change to the firmware or its compiler must pass `cargo xtask trustore test` again.
module timer #(
    parameter int STORE_WORDS = 65536
) (
    input  logic       clk,
    input  logic       is_running,
    input  logic [7:0] kind,
    input  logic [7:0] records,
    input  logic [8:0] blocks,
    output logic       is_due
);
  localparam logic [7:0] GREET = 2, CLOSE = 3, ALLOC = 4, DEALLOC = 5, BYTES = 7;

  localparam int PACKET = 3200;
  localparam int RECORD = 225;
  localparam int ELEMENT_BLOCK = 520;
  localparam int BYTE_BLOCK = 1170;
  // Wiping the whole store twice, a pass over the table of objects, and wiping the stack.
  localparam int HOUSEKEEPING = 40 * STORE_WORDS + 500_000;
  localparam int HANDSHAKE = 51_000_000;

  logic [31:0] allowance, elapsed;

  always_ff @(posedge clk) begin
    case (kind)
      GREET: allowance <= HANDSHAKE + HOUSEKEEPING;
      CLOSE, ALLOC, DEALLOC: allowance <= HOUSEKEEPING;
      BYTES: allowance <= PACKET + RECORD * 32'(records) + BYTE_BLOCK * 32'(blocks);
      default: allowance <= PACKET + RECORD * 32'(records) + ELEMENT_BLOCK * 32'(blocks);
    endcase
    elapsed <= is_running ? elapsed + 1 : 0;
  end

  // In the first cycle the allowance can still be the last packet's, but that is far above zero too.
  assign is_due = is_running && elapsed == allowance;
endmodule
