"""Reading PDF and Word files, with their headings, pages and table cells."""
