.globl _start
_start:
    li t0, 0xd0000000
    li a0, 1
    li a1, 4
fill_start_0:
    sw a0, 0(t0)
    addi t0, t0, 4
    addi a0, a0, 1
fill_end_0:
    bne a0, a1, fill_start_0
done:
    j done
