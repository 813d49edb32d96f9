"""What a sheet shows besides its species: its barcodes, its scale and its single leaves."""

# Raised when the same bytes give other barcodes or another ruler, and the same mask other leaves.
# Stored sheets are then read again.
READING_VERSION = 1
LEAVES_VERSION = 1
