"""Shows any records as a table, as JSON or as pictures. It starts fast, so it never imports Beam."""
