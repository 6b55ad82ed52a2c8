"""Record formats: the fields of a record, the formats that store them, and the containers that those share."""
