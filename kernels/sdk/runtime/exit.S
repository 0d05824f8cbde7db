#include "assembly.inc"

// A core's verdict is in gp when it stops.
function _exit
    mv    gp, a0
    tmc   zero
end_function _exit

    .weak exit
    .type exit, @function
    .set exit, _exit

    .section .text.abort, "ax"
    .weak abort
    .type abort, @function
abort:
    li    gp, 134  // the status of an aborted process; at an ebreak, 1 would read as a pass
    ebreak
    tmc   zero  // hardware runs on past an ebreak
end_function abort
