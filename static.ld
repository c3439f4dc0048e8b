/* For `make static`. A panic aborts, so nothing ever unwinds, and the tables for that are a tenth of the file. */
SECTIONS {
  /DISCARD/ : {
    *(EXCLUDE_FILE(*crt*.o) .eh_frame)
    *(.gcc_except_table .gcc_except_table.*)
  }
} INSERT AFTER .text;
