from boxwright.annotations.parser import Parser


class KerasYoloParser(Parser):
    suffixes = (".txt",)
    secondary = True
