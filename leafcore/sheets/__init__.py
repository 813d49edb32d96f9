"""What a sheet shows besides its species: its barcodes, its scale and its single leaves."""
