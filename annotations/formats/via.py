from boxwright.annotations.parser import Parser


class ViaParser(Parser):
    suffixes = (".json",)
    secondary = True
