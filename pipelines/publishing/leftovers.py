from boxwright.pipelines.cache import clear_inspections as clear_inspections
