"""`dump-mp --sql`."""
