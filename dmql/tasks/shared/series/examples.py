"""The series of the demo that the statements' examples read."""

POWER = "ANALYZE kwh FROM readings WHERE store_id = 1 SEQUENCE BY date"
