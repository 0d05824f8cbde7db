/* The program from Muon's reset address.
   simt puts a section that is not named here behind .text, .rodata, .data or .bss, as its flags say. */
ENTRY(_start)

PHDRS {
  code PT_LOAD FLAGS(5);
  data PT_LOAD FLAGS(6);
}

SECTIONS {
  . = 0x10000000;
  .text : { KEEP(*(.text._start .text.init .init)) KEEP(*(.text)) *(.text.*) } :code
  .rodata : ALIGN(64) { *(.rodata .rodata.* .srodata .srodata.*) } :code
  .data : ALIGN(64) { KEEP(*(.data .data.* .sdata .sdata.*)) } :data
  .bss : ALIGN(64) { KEEP(*(.sbss .sbss.* .bss .bss.* COMMON)) } :data
  _end = .;

  /DISCARD/ : { *(.eh_frame .fini_array .fini_array.*) }
}
