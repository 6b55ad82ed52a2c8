from boxwright.annotations.parser import Parser


class RecordsParser(Parser):
    suffixes = (".tfrecord",)
    secondary = True
