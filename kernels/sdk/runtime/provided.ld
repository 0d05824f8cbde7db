/* What the runtime takes from link.ld, for a program that is linked by another script. */
PROVIDE(__simt_constructors = ABSOLUTE(__init_array_end == __init_array_start ? 0 : ABSOLUTE(__init_array_start)));
PROVIDE(__simt_constructors_end = ABSOLUTE(__init_array_end == __init_array_start ? 0 : ABSOLUTE(__init_array_end)));
