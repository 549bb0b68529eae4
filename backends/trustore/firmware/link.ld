/* The units of trustore.sv. The ROM's last 64 bytes are the device's key pair. */
MEMORY {
  ROM : ORIGIN = 0x00000000, LENGTH = 128K - 64
  RAM : ORIGIN = 0x10000000, LENGTH = 128K
}

ENTRY(start)

SECTIONS {
  .text : { KEEP(*(.start)) *(.text .text.*) *(.rodata .rodata.* .srodata .srodata.*) } > ROM

  /* The stack comes first, so that an overflow writes to the ROM's unit, which never answers a write. */
  .stack (NOLOAD) : { ram_start = .; . += 64K; stack_end = .; } > RAM
  .bss (NOLOAD) : { *(.bss .bss.* .sbss .sbss.*) . = ALIGN(16); heap_start = .; } > RAM
  .data : { *(.data .data.* .sdata .sdata.*) } > RAM
  ram_end = ORIGIN(RAM) + LENGTH(RAM);
  key_pair = ORIGIN(ROM) + LENGTH(ROM);

  /DISCARD/ : { *(.eh_frame .eh_frame_hdr) }
}

ASSERT(SIZEOF(.data) == 0, "a restart wipes the RAM, so every static must start as zeros")
