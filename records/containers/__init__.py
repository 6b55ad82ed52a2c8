"""Records as plain maps of typed lists, whoever wrote them: TFRecord, OFRecord and JSON Lines."""
