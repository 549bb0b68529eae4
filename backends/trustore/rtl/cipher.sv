// OpenTitan's AES core, with a plain bus in front of its TileLink one.
module cipher (
    input  logic        clk,
    input  logic        rst_n,
    // It stays high until `is_done`.
    input  logic        is_asked,
    input  logic        is_write,
    input  logic [ 7:0] address,
    input  logic [31:0] write_data,
    output logic        is_done,
    output logic [31:0] read_data
);
`ifdef VERILATOR
  // The core takes most of a simulator's time, so there its clock stops once it has been idle a while.
  logic [8:0] cycles_awake = '1;
  logic is_awake = 1;
  always_ff @(negedge clk) begin
    if (is_asked || !rst_n) cycles_awake <= '1;
    else if (cycles_awake != 0) cycles_awake <= cycles_awake - 1;
    is_awake <= is_asked || !rst_n || cycles_awake != 0;
  end
  wire core_clk = clk && is_awake;
`else
  wire core_clk = clk;
`endif

  tlul_pkg::tl_h2d_t unchecked, request;
  tlul_pkg::tl_d2h_t response;
  edn_pkg::edn_req_t reseed;
  logic core_rst_n, is_offered, is_put;
  logic [7:0] register;
  logic [31:0] word;

  always_ff @(posedge core_clk) begin
    {core_rst_n, is_put, register, word} <= {rst_n, is_write, address, write_data};
    is_offered <= rst_n && is_asked && !is_done && !(is_offered && response.a_ready);
  end

  always_comb begin
    unchecked = tlul_pkg::TL_H2D_DEFAULT;
    unchecked.a_valid = is_offered;
    unchecked.a_opcode = is_put ? tlul_pkg::PutFullData : tlul_pkg::Get;
    unchecked.a_address = 32'(register);
    unchecked.a_size = 2;
    unchecked.a_mask = '1;
    unchecked.a_data = word;
    request = unchecked;
    request.a_user.cmd_intg = tlul_pkg::get_cmd_intg(unchecked);
    request.a_user.data_intg = tlul_pkg::get_data_intg(word);
  end

  assign is_done = response.d_valid;
  assign read_data = response.d_data;

  // Without masking, it needs randomness only to overwrite its registers, and a constant does for that.
  aes #(
      .AES192Enable(0),
      .SecMasking(0),
      .SecSBoxImpl(aes_pkg::SBoxImplLut)
  ) core (
      .clk_i(core_clk),
      .rst_ni(core_rst_n),
      .rst_shadowed_ni(core_rst_n),
      .idle_o(),
      .lc_escalate_en_i(lc_ctrl_pkg::Off),
      .clk_edn_i(core_clk),
      .rst_edn_ni(core_rst_n),
      .edn_o(reseed),
      .edn_i({reseed.edn_req, 1'b0, 32'h5a5a_c3c3}),
      .keymgr_key_i('0),
      .tl_i(request),
      .tl_o(response),
      .alert_rx_i({2{prim_alert_pkg::ALERT_RX_DEFAULT}}),
      .alert_tx_o()
  );
endmodule
