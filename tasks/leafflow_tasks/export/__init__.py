"""The workspace as files for other programs: plain tables, traits and Darwin Core."""
