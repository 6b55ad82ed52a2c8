from boxwright.annotations.parser import Parser


class CreateMlParser(Parser):
    suffixes = (".json",)
    secondary = True
