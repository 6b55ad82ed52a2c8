from boxwright.annotations.parser import Parser


class BuiltDatasetParser(Parser):
    suffixes = ("manifest.json",)
    secondary = True
