// Words of 32 bits. A read takes one cycle, whatever its address.
module block_ram #(
    parameter int WORDS = 512,
    // A file of hex words for it to start with.
    parameter IMAGE = ""
) (
    input  logic                     clk,
    input  logic [$clog2(WORDS)-1:0] address,
    input  logic [              3:0] write_bytes,
    input  logic [             31:0] write_data,
    output logic [             31:0] read_data
);
  logic [31:0] words[WORDS];

  if (IMAGE != "") begin : g_image
    initial $readmemh(IMAGE, words);
  end

  always @(posedge clk) begin
    read_data <= words[address];
    for (int i = 0; i < 4; i++) begin
      if (write_bytes[i]) words[address][8*i+:8] <= write_data[8*i+:8];
    end
  end
endmodule
