/* The program from Muon's reset address, and the fixed places of its arguments and operands.
   simt puts a section that is not named here behind .text, .rodata, .data or .bss, as its flags say. */
ENTRY(_start)

PHDRS {
  code PT_LOAD FLAGS(5);
  data PT_LOAD FLAGS(6);
  args PT_LOAD FLAGS(6);
  a PT_LOAD FLAGS(6);
  b PT_LOAD FLAGS(6);
  c PT_LOAD FLAGS(6);
}

SECTIONS {
  . = 0x10000000;
  .text : { KEEP(*(.text._start .text.init .init)) KEEP(*(.text)) *(.text.*) } :code
  .rodata : ALIGN(64) { *(.rodata .rodata.* .srodata .srodata.*) } :code
  .init_array : ALIGN(4) {
    __init_array_start = .;
    KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*) .init_array))
    __init_array_end = .;
  } :code

  /* Variables stay even if no code names them: the host may load or dump them by symbol. */
  .data : ALIGN(64) { KEEP(*(.data .data.* .sdata .sdata.*)) } :data
  .bss : ALIGN(64) { KEEP(*(.sbss .sbss.* .bss .bss.* COMMON)) } :data
  _end = .;

  /* What the program itself puts in these sections is loaded... */
  .args.data 0x9fff0000 : { KEEP(*(.args)) } :args
  .operand.a.data 0xa0000000 : { KEEP(*(.operand.a)) } :a
  .operand.b.data 0xa1000000 : { KEEP(*(.operand.b)) } :b
  .operand.c.data 0xa2000000 : { KEEP(*(.operand.c)) } :c

  /* ...and the rest is only named, so that an operand that nobody loaded is seen to be unwritten. */
  .args 0x9fff0000 (NOLOAD) : { . += 8K; } :NONE
  .operand.a 0xa0000000 (NOLOAD) : { . += 16M; } :NONE
  .operand.b 0xa1000000 (NOLOAD) : { . += 16M; } :NONE
  .operand.c 0xa2000000 (NOLOAD) : { . += 16M; } :NONE

  /DISCARD/ : { *(.eh_frame .fini_array .fini_array.*) }
}

ASSERT(_end > 0x10000000 && _end <= 0x70000000, "code and variables reach the stacks, from 0x70000000")
ASSERT(SIZEOF(.args.data) <= 8K, ".args holds at most 8 KiB")
ASSERT(SIZEOF(.operand.a.data) <= 16M && SIZEOF(.operand.b.data) <= 16M && SIZEOF(.operand.c.data) <= 16M,
       "an operand section holds at most 16 MiB")
ASSERT(__simt_cache_bytes <= 64K, "Muon's runtime can flush a data cache of at most 64 KiB: lower l1d.size_kib")
