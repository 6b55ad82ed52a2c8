from boxwright.annotations.parser import Parser


class LabelStudioParser(Parser):
    suffixes = (".json", ".csv", ".tsv")
    secondary = True
