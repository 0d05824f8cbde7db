"""What lies behind a core's lane ports and its fetch. Any pipeline can use these parts."""
