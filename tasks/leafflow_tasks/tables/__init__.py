"""Users' tables: reading them as people save them, and writing them safe for a spreadsheet."""
