// Holds one packet of up to 512 blocks, and then its reply. It alone drives the host's pins.
//
// The host and the processor take turns. The reply leaves by the port that its packet came through, when
// the timer says so. If the processor has not finished by then, zeros leave in its place.
module mailbox (
    input logic clk,
    input logic rst_n,

    // A word or a block moves in each cycle in which its valid and its ready are both high.
    input  logic         word_in_valid,
    output logic         word_in_ready,
    input  logic [ 31:0] word_in,
    output logic         word_out_valid,
    input  logic         word_out_ready,
    output logic [ 31:0] word_out,
    input  logic         burst_in_valid,
    output logic         burst_in_ready,
    input  logic [127:0] burst_in,
    output logic         burst_out_valid,
    input  logic         burst_out_ready,
    output logic [127:0] burst_out,

    // The processor's side.
    input  logic [10:0] address,
    input  logic [ 3:0] write_bytes,
    input  logic [31:0] write_data,
    output logic [31:0] read_data,
    output logic        has_work,
    input  logic        finish,

    // The timer's side.
    output logic       is_waiting,
    output logic [7:0] kind,
    output logic [7:0] records,
    output logic [8:0] blocks,
    input  logic       is_due,
    output logic       is_missed
);
  typedef enum logic [1:0] {
    RECEIVE,
    WAIT,
    SEND
  } state_e;

  state_e state;
  // It is the processor's turn, also while that starts.
  logic is_busy;
  logic is_late, was_burst;
  // The next word that comes in or goes out.
  logic [10:0] cursor, next_cursor;
  logic [1:0] read_lane;
  logic [3:0][31:0] lanes;

  wire is_first = state == RECEIVE && cursor == 0;
  wire is_open = state == RECEIVE && !is_busy;
  wire is_burst = is_first ? burst_in_valid : was_burst;
  assign word_in_ready = is_open && !is_burst;
  assign burst_in_ready = is_open && is_burst;
  assign word_out_valid = state == SEND && !is_burst;
  assign burst_out_valid = state == SEND && is_burst;

  wire takes = word_in_valid && word_in_ready || burst_in_valid && burst_in_ready;
  wire gives = word_out_valid && word_out_ready || burst_out_valid && burst_out_ready;
  wire [24:0] first_word = is_burst ? burst_in[24:0] : word_in[24:0];
  wire [8:0] last_block = is_first ? first_word[24:16] : blocks;
  wire is_last = cursor[10:2] == last_block && (is_burst || cursor[1:0] == 3);
  always_comb begin
    if (!(takes || gives)) next_cursor = cursor;
    else if (is_last) next_cursor = 0;
    else next_cursor = cursor + (is_burst ? 11'd4 : 11'd1);
  end

  assign is_waiting = state == WAIT;
  assign has_work = is_waiting && is_busy;
  assign is_missed = has_work && is_due;

  always_ff @(posedge clk) begin
    cursor <= next_cursor;
    read_lane <= address[1:0];
    if (takes && is_first) {was_burst, blocks, records, kind} <= {is_burst, first_word};
    if (finish && !is_missed) is_busy <= 0;
    if (takes && is_last) {state, is_busy} <= {WAIT, 1'b1};
    if (is_waiting && is_due) {state, is_late} <= {SEND, is_busy};
    if (gives && is_last) state <= RECEIVE;
    if (!rst_n) {state, is_busy, cursor} <= {RECEIVE, 1'b1, 11'd0};
  end

  // A reply is read one cycle ahead.
  wire [8:0] row = is_busy ? address[10:2] : state == RECEIVE ? cursor[10:2] : next_cursor[10:2];
  for (genvar lane = 0; lane < 4; lane++) begin : g_lanes
    wire is_hosts = takes && (is_burst || cursor[1:0] == lane);
    wire is_processors = is_busy && address[1:0] == lane;
    block_ram #(
        .WORDS(512)
    ) ram (
        .clk,
        .address(row),
        .write_bytes({4{is_hosts}} | write_bytes & {4{is_processors}}),
        .write_data(is_busy ? write_data : is_burst ? burst_in[32*lane+:32] : word_in),
        .read_data(lanes[lane])
    );
  end

  assign read_data = lanes[read_lane];
  assign word_out = word_out_valid && !is_late ? lanes[cursor[1:0]] : '0;
  assign burst_out = burst_out_valid && !is_late ? lanes : '0;
endmodule
